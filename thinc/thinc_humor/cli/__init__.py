"""The `thinc-humor` command and its subcommands."""
