"""From run folders to rows: grouping snapshots into runs, flattening, and committing."""
