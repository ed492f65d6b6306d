"""The moments where an identity is least certain, for a person to check."""

import math
from typing import Literal, NamedTuple

from posearena.tracking.clock import Clock

TEMPERATURE = 1.5  # The odds of links are surer than they should be.
LEAST_DOUBT = 0.05
MOMENT = 1.0  # Seconds within which doubts about the same tracks are one.
_LOST = 0.2  # Seconds.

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


class Doubts:
    """Gathers a video's doubtful links, one for each moment."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._moments = clock, list[Doubt]()
        self.first_frame = 0  # Of the video, which `add` counts from.
        self._latest: dict[frozenset[int], tuple[int, int]] = {}

    def add(
        self, frame: int, id: int, rival: int | None, margin: float, unseen: int | None
    ) -> None:
        """Note, in order of time, that a body is given `id` after so many frames `unseen`.

        The alternative is to be `rival`, or new, and is worse by `margin` log-odds.
        """
        doubt = (1 - math.tanh(margin / TEMPERATURE / 2)) / 2
        if doubt < LEAST_DOUBT or id == rival:
            return
        ids = (int(id),) if rival is None else (int(id), int(rival))
        was_lost = unseen is not None and (rival is None or unseen > self._clock.frames(_LOST))
        reason: Reason = "new" if unseen is None else "rejoined" if was_lost else "crossing"
        moment = Doubt(self.first_frame + int(frame), ids, float(doubt), reason)
        place, when = self._latest.get(frozenset(ids), (None, 0))
        if place is None or frame - when > self._clock.frames(MOMENT):
            self._latest[frozenset(ids)] = len(self._moments), frame
            self._moments.append(moment)
        elif doubt > self._moments[place].doubt:
            self._moments[place] = moment

    def ranked(self) -> list[Doubt]:
        return sorted(self._moments, key=lambda moment: -moment.doubt)
