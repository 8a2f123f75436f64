"""Apart from the rest of study, so that the Snakefile can read it without importing torch."""

RECIPE_VERSION = 1
"""Raise it only when a change to study is worth every user's studying and training again."""
