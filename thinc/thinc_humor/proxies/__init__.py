"""Proxies: the features that calculators derive from per-token series."""
