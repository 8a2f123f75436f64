"""The config: its schema, and how its layers are merged."""
