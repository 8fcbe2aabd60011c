"""Ingesting on a period, and reporting only what is news."""
