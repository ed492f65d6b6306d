"""How far a model's score would move if it were trained again with another seed."""

from math import hypot, sqrt


def usual_spread(score: float, steps: int | None) -> float:
    """The standard deviation between seeds, in points, of a `score` in percent."""
    share = min(max(score / 100, 0.01), 0.99)
    return sqrt(share * (1 - share)) * hypot(1, 600 / steps if steps else 0)
