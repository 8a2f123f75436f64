"""The one exception that users are meant to see."""

__all__ = ["UserError"]


class UserError(Exception):
    """A problem that the user can fix. The message names the cause and the next step."""
