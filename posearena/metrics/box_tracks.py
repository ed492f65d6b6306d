"""MOTChallenge's scores of tracked boxes, as TrackEval (Luiten and Hoffhues, 2020) gives them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.formats.mot.rows import Boxes
from posearena.formats.mot.truth import Tracked, read_tracked
from posearena.metrics.clear_mot import clear_mot
from posearena.metrics.edges import Edges
from posearena.metrics.greedy import Pairs, nearby
from posearena.metrics.pose_tracks import PoseSides, paired_sides, tracking_figures
from posearena.metrics.scores import Scores
from posearena.structures.boxes import box_iou
from posearena.wording import counted

# The classes of true boxes on which a track is neither right nor wrong: a person on a vehicle, a
# static person, a distractor, a reflection and, in MOT20, a vehicle with no motor.
_LIKE_PEDESTRIANS = (2, 7, 8, 12)
DISTRACTORS = {"mot15": (), "mot17": _LIKE_PEDESTRIANS, "mot20": (*_LIKE_PEDESTRIANS, 6)}
_PEDESTRIAN, _CLASSES = 1, range(1, 14)
_LEAST_OVERLAP = 1e-12  # HOTA aligns tracks by any overlap at all.
_COLUMNS = {"HOTA": "hota", "IDF1": "idf1", "MOTA": "mota", "DetA": "deta", "AssA": "assa"}


def evaluate_boxes(truth: Path, results: Path, protocol: str | None = None) -> Scores:
    """The figures of all sequences together, and of each. `protocol` is a key of `DISTRACTORS`."""
    if protocol not in (None, *DISTRACTORS):
        raise InputError(f"{truth}: has no joints; its protocols are {', '.join(DISTRACTORS)}")
    sequences = read_tracked(truth, results)
    rules = [protocol or _protocol_of(each) for each in sequences]
    counting = [_counting(*pair) for pair in zip(sequences, rules, strict=True)]
    if not any(len(each.true) for each in counting):
        raise InputError(f"{truth}: has no box that counts, so there is nothing to score")
    metrics = _figures(counting)
    each = {s.name: _figures([s]) for s in counting} if counting[1:] else {}
    notes = []
    if left := sum(len(s.true) - len(c.true) for s, c in zip(sequences, counting, strict=True)):
        excused = sum(len(s.found) - len(c.found) for s, c in zip(sequences, counting, strict=True))
        notes.append(
            f"Left out: {counted(left, 'true box')} marked 0 or of another class than "
            f"pedestrians, and {counted(excused, 'tracked box')} on distractors."
        )
    table = {column: metrics[key] for column, key in _COLUMNS.items()}
    name = ", ".join(sorted(set(rules)))
    return Scores(name, metrics, dict(metrics), table, tuple(notes), sequences=each)


def _protocol_of(sequence: Tracked) -> str:
    """MOT15 has no classes. MOT16's rules are MOT17's."""
    if not np.isin(sequence.true.classes, _CLASSES).all():
        return "mot15"
    return "mot20" if sequence.name.upper().startswith("MOT20") else "mot17"


def _counting(sequence: Tracked, protocol: str) -> Tracked:
    """Without the true boxes that do not count, and the tracked ones that match a distractor."""
    name, true, found = sequence
    kept, distracting = abs(true.scores) >= 1, np.isin(true.classes, DISTRACTORS[protocol])
    if DISTRACTORS[protocol]:
        kept &= true.classes == _PEDESTRIAN
    if distracting.any():
        sides = _sides([sequence])
        hits, edges, overlaps = sides.hits, Edges(sides), 1 - sides.hits.distance
        hits = hits[
            [e for _, span in edges.by_frame() for e in edges.best_matching(span, overlaps)]
        ]
        found = found[~np.isin(np.arange(len(found)), hits.found[distracting[hits.true]])]
    return Tracked(name, true[kept], found)


def _figures(sequences: list[Tracked]) -> dict[str, float]:
    sides = _sides(sequences)
    # A match lapses in the next frame that has boxes on both sides, and others pass for no time.
    shared = np.intersect1d(sides.true.image, sides.found.image)
    timed = replace(sides, true=replace(sides.true, image=shared.searchsorted(sides.true.image)))
    return tracking_figures(sides, clear_mot(timed, memory=1, gain=1))


def _sides(sequences: list[Tracked]) -> PoseSides:
    """The sequences end to end, with frames and tracks numbered from 0."""
    trues, founds = [each.true for each in sequences], [each.found for each in sequences]
    frames = [np.union1d(each.true.frames, each.found.frames) for each in sequences]
    true, found = _joined(trues, frames), _joined(founds, frames)
    person, pose = nearby(true.boxes, true.frames, found.boxes, found.frames)
    pairs = Pairs(pose, person, box_iou(true.boxes[person], found.boxes[pose]))
    pairs = pairs[pairs.similarity > _LEAST_OVERLAP]
    return paired_sides((true.frames, true.ids), (found.frames, found.ids), pairs)


def _joined(parts: list[Boxes], frames: list[np.ndarray]) -> Boxes:
    renumbered, first_frame, first_id = [], 0, 0
    for part, own in zip(parts, frames, strict=True):
        ids, ranks = np.unique(part.ids, return_inverse=True)
        places = first_frame + own.searchsorted(part.frames)
        renumbered.append(replace(part, frames=places, ids=first_id + ranks))
        first_frame, first_id = first_frame + len(own), first_id + len(ids)
    return Boxes.concatenate(renumbered)
