"""The base rule: find the base, and refuse one that cannot be trained and served here."""
