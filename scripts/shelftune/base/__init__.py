"""The base model: where it comes from, and whether shelftune can serve it."""
