"""Changing or checking what is stored, other than by an ingest."""
