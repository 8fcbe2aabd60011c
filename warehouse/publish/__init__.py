"""Copying the base tables and marts to PostgreSQL, for dashboards."""
