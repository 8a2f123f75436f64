"""The methods whose answers are the book's own sentences. written.py has the others.

Each module has `rows(passage, generated, rng)`, which yields training rows.
"""
