"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause.

    The command line prints the message without a traceback.
    """


def checked_threshold(min_score: float | None) -> float | None:
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"--min-score is from 0 to 1, not {min_score}")
    return min_score


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not value > 0:
            raise InputError(f"{name} must be above 0, not {value}")
