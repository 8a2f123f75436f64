"""Cleaning the text of a book, whatever its format."""
