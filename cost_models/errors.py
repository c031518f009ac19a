"""The one error that means "the input is wrong", whichever package finds it."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command line prints it and exits with 2."""
