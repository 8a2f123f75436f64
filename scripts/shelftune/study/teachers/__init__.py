"""The models that can generate study rows: one loaded here, or one behind a server."""
