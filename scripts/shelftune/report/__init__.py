"""The self-contained pages: review.html before training, and report.html after it."""
