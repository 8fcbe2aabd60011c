"""Bytes to values: state files, their logs, and the settings saved beside them."""
