"""Conversions of data that earlier releases stored: pure functions on dictionaries and tables."""
