"""What the Snakefile needs to know before any stage runs. Nothing here imports torch."""
