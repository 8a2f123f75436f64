"""The library as a whole: listing it, reading it in workers, and choosing among copies."""
