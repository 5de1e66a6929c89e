"""Readers of user-supplied tables: delimited text, JSON, workbooks and Parquet."""
