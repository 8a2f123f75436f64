"""The sub-commands of `shelftune`, a module each."""

KINDS = ("leftovers", "checkpoints", "adapters", "caches", "tags")
"""What `clean` can delete. It is here so that --help need not import that command."""
