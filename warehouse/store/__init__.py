"""The Parquet parts and their manifest: the only record."""
