"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause.

    The command line prints the message without a traceback.
    """


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not value > 0:
            raise InputError(f"{name} must be above 0, not {value}")
