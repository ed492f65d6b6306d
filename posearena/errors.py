"""The exception that stands for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause.

    The command line prints the message without a traceback.
    """


class FinishedError(InputError):
    """A finished run is asked to train more. A new run with the `overrides` would do that."""

    def __init__(self, reason: str, overrides: dict[str, object]) -> None:
        super().__init__(reason, overrides)
        self.reason, self.overrides = reason, overrides

    def __str__(self) -> str:
        return f"{self.reason}. To go on, give another `out` and the overrides {self.overrides}"


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put a file's name in front of any complaint about its records or settings."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def checked_threshold(min_score: float | None) -> float | None:
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"--min-score is from 0 to 1, not {min_score}")
    return min_score


def checked_rate(fps: float | None) -> float | None:
    if fps is not None and not 0 < fps < float("inf"):
        raise InputError(f"--fps must be a positive number, not {fps}")
    return fps


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not value > 0:
            raise InputError(f"{name} must be above 0, not {value}")
