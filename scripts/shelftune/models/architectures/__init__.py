"""The families that take more than a row of families.FAMILIES, one in each file."""
