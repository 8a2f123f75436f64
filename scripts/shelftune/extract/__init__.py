"""Read the library into books, and keep one copy of each."""
