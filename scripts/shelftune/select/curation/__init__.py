"""The user's own decisions, which overrule the automatic ones. Their file is only ever read."""
