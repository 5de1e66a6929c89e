"""The experiment classes that conf/ refers to by `_target_`."""
