"""Asking the built database: ad-hoc SQL, canned queries and descriptions."""
