"""Turning HTML and Word markup into blocks."""
