"""Whole poses, matched from frame to frame: the baseline, and the multicut's first guess."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from posearena.tracking.assignment import assign
from posearena.tracking.evidence.model import Evidence
from posearena.tracking.evidence.trails import Trails
from posearena.tracking.sightings import Sighting

MEMORY = 0.25  # Seconds for which an unmatched track waits.
SURE = 4.0  # Log-odds over every alternative, for a match to go on with a chain.


class Followed(NamedTuple):
    """A sighting with track ids and chains, and the trail that each of its bodies now ends."""

    sighting: Sighting
    trails: Trails


def hungarian(sightings: Iterable[Sighting], evidence: Evidence) -> Iterator[Followed]:
    """No joint changes its pose. The matches that are beyond doubt teach `evidence`."""
    clock, opened, live = evidence.clock, 0, None
    names = np.zeros((0, 2), np.int64)  # Each live trail's track and chain.
    for sighting in sightings:
        seen = sighting.trails
        live = live or seen[:0]
        odds = evidence.odds(live, seen)
        matches = assign(odds)
        found = np.flatnonzero(matches.rows >= 0)
        rows = matches.rows[found]
        # A second body that fits the same trail may be a copy, or the trail's true heir.
        rivalled = (odds[rows] > odds[rows, found, None] - SURE).sum(axis=1) > 1
        sure = (matches.margins[found] > SURE) & ~rivalled & (live.times[rows] == sighting.time - 1)
        own = opened + np.arange(len(seen)).repeat(2).reshape(-1, 2)
        own[found, 0], own[found[sure], 1] = names[rows, 0], names[rows[sure], 1]
        opened += len(seen)
        trails = seen.with_rows(found, live[rows].then(seen[found], clock))
        evidence.note(own[:, 1], seen, trails)
        poses = replace(sighting.poses, track_ids=own[:, 0])
        yield Followed(replace(sighting, poses=poses, chains=own[:, 1]), trails)

        waiting = sighting.time - live.times < clock.frames(MEMORY)
        waiting[rows] = False
        live, names = Trails.concatenate([live[waiting], trails]), np.vstack([names[waiting], own])
