"""Dataset configuration, loading, label parsing and splits."""
