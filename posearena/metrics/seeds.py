"""How far a model's score would move if it were trained again with another seed."""

from math import sqrt

# These bound the measurements in docs/report.md, which `bench/seeds.py` repeats.
SETTLED = 5000  # Steps, or labelled people.
WIDEST = 5


def usual_spread(score: float, steps: int | None, people: int) -> float:
    """The standard deviation between seeds, in points, of a `score` in percent.

    It is widest at 50, as any share's is, and wider after few steps or on little data. The `people`
    who are scored stand for the size of the data, since that much is known of every entry.
    """
    share = min(max(score / 100, 0.001), 0.999)
    unsettled = sqrt(SETTLED / max(1, min(steps or people, people)))
    return sqrt(share * (1 - share)) * min(max(unsettled, 1), WIDEST)
