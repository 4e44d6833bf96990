"""The error that commands show as one message, without a traceback."""


class UserError(ValueError):
    """A mistake in the input or the configuration. The message names the cause and the remedy."""
