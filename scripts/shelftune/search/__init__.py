"""Searching the kept passages, and putting the results in a model's prompt."""
