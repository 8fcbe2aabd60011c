"""Whole-process timings of trainer-warehouse beside the scripts that a user would write."""
