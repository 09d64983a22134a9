"""The one kind of error that is the user's to mend."""


class UserError(ValueError):
    """A setting, an input or a file cannot be used, and the message says why.

    The command prints it as one sentence. Any other exception is a bug, and keeps its traceback.
    """
