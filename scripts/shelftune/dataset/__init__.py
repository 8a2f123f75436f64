"""Turn the chosen passages into dataset rows."""
