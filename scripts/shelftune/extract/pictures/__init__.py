"""Tables and formulas that a book has only as pictures: read by OCR, or else flagged."""
