"""The ways of studying a passage, a file each. table.py says which passages each one takes."""
