"""Decoding text, splitting it into sentences and words, and matching answers."""
