"""The moments where an identity is least certain, for a person to check."""

from typing import Literal, NamedTuple

Reason = Literal["crossing", "rejoined", "new"]


class Doubt(NamedTuple):
    """One moment to check.

    Attributes:
        frame: Counted from 0.
        track_ids: The track in doubt, and then any that it may be mixed up with.
        doubt: From 0 to 1: about the chance that the tracker is wrong here.
        reason: `crossing` if two tracks may have changed bodies, `rejoined` if a body that was
            lost may be another when it is found, and `new` if a new track may be an old one.
    """

    frame: int
    track_ids: tuple[int, ...]
    doubt: float
    reason: Reason
