"""The sub-commands of `shelftune`, a module each."""
