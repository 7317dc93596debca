"""The errors whose message is for the user. Each ends a command with exit status 2."""


class NoVerdict(Exception):
    """The command cannot go on. The message names the cause and what to do."""


class BadInput(NoVerdict):
    """An option is wrong, or a file or folder that one names. Nothing has started, so the last report stays."""
