"""The two ways a command ends badly with a message instead of a traceback."""


class UserError(Exception):
    """Bad usage, config or input. Exit status 2."""


class Failure(Exception):
    """Anything else that stops the work and that we can explain. Exit status 1."""
