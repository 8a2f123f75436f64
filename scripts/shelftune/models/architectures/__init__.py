"""The families that need more than a row in families.FAMILIES, one to a file."""
