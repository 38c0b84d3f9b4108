"""The ways a command ends badly with a message instead of a traceback."""


class UserError(Exception):
    """Bad usage, config or input. Exit status 2."""


class Failure(Exception):
    """Anything else that stops the work and that we can explain. Exit status 1."""


class FindingsOpen(Exception):
    """The work is done, and `--fail-on-finding` has something to fail on. Exit status 3."""
