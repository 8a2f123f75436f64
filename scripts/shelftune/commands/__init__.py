"""The sub-commands of `shelftune`, a module each."""

KINDS = ("leftovers", "adapters", "caches", "tags", "checkpoints", "study")
"""What `clean` can delete. It is here so that --help need not import that command."""
ONLY_BY_NAME = ("checkpoints", "study")
"""These hold hours of GPU work that the next build would use."""
