"""Ways to look at runs: a story, plots, a report, and other programs on the database."""
