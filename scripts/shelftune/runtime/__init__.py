"""What every stage needs: files, digests, progress, outside programs, and its command line."""
