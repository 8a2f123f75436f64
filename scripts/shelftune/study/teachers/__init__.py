"""The models that can write study rows: one loaded here, or one behind a server."""
