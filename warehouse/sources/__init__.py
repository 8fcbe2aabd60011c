"""Finding state files in folders, archives, URLs and standard input."""
