"""Learning from unlabelled pictures: the model labels them, and then trains on harder views.

That is the easy-hard scheme of Xie et al. (2021), with labels that are made once.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from posearena.datamodules import DataSettings
from posearena.distributed.ranks import Ranks
from posearena.distributed.sharing import share
from posearena.errors import InputError
from posearena.formats.label_sets.duplicates import repeated_later
from posearena.formats.model_labels import model_labels
from posearena.formats.origins import Place
from posearena.formats.sources import Source, is_frames
from posearena.gaps import require_some
from posearena.inference import Estimator
from posearena.inference.pictures import origin_of, picture_poses
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses
from posearena.structures.poses import USUAL_THRESHOLD

# Of the bodies that the pictures would hold if they were like the labelled ones: how many of the
# best poses become labels, and down to how many the rest are masked, not taken for background.
TRUSTED, DOUBTFUL = 0.7, 1.5
HARD_DEGREES, HARD_COLOUR, HARD_CUTOUTS = 40.0, 0.35, 3
CROPS_PER_PICTURE = 4  # The fewest that training has had, for each picture that is labelled.


def unlabelled_source(path: str) -> Source:
    if not (Path(path).exists() and is_frames(Path(path))):
        raise InputError(f"--unlabelled {path}: there is no such video or folder of pictures")
    source = Source(Path(path))
    # The labelling comes late, and by then the run would be bound to this file.
    if source.is_video and next(source.again(), None) is None:
        raise InputError(f"--unlabelled {path}: none of its frames can be read")
    return source


def harder(settings: DataSettings) -> DataSettings:
    """A model learns from its own labels only on views in which it would not have found them."""
    old = settings.augmentation
    new = replace(
        old,
        degrees=max(old.degrees, HARD_DEGREES) if old.degrees else 0,
        colour=max(old.colour, HARD_COLOUR) if old.colour else 0,
        cutouts=max(old.cutouts, HARD_CUTOUTS),
    )
    return replace(settings, augmentation=new)


def affordable(settings: DataSettings, steps: int) -> int:
    """How many pictures can be labelled in about half the time that these steps took."""
    crops = max(CROPS_PER_PICTURE, (settings.input_size / settings.crop_size) ** 2)
    return math.ceil(steps * settings.batch_size / crops)


def look_at(
    source: Source, most: int, teacher: Estimator, ranks: Ranks
) -> list[tuple[Place, Poses]]:
    """All that the teacher finds in up to `most` pictures, which are evenly spaced."""
    spread, count = source.spread(most)
    # That gives up to twice as many.
    step = 2 if count and count > most else 1
    pictures = islice(spread, 0, step * most, step)
    found = share(ranks, pictures, lambda own: picture_poses(teacher, own), teacher.batching.turn)
    shown = with_progress(found, "Labelling", count and -(-count // step))
    seen = list(_readable(shown, source.lost))
    require_some(len(seen), source.lost)
    return seen


def _readable(
    found: Iterable[tuple[Place, Poses | InputError]], lost: list[str]
) -> Iterator[tuple[Place, Poses]]:
    for place, poses in found:
        if isinstance(poses, InputError):
            lost.append(str(poses))
        else:
            yield place, poses


def self_labelled(
    source: Source,
    seen: Sequence[tuple[Place, Poses]],
    teacher: Estimator,
    like: Annotations,
    known: Sequence[Annotations],
) -> Annotations:
    """The pictures in which the teacher is confident of somebody, without those that are `known`.

    A threshold from the training pictures would be too high, since it has memorised those.

    Args:
        like: Training labels, which tell how many bodies a picture holds.
    """
    expected = len(seen) * like.people.posed.sum() / len(like.labelled_images)
    scores = np.sort(np.concatenate([[0], *(poses.scores for _, poses in seen)]))[::-1]
    trusted, doubtful = (
        scores[min(int(n * expected), len(scores) - 1)] for n in (TRUSTED, DOUBTFUL)
    )
    trusted = max(trusted, USUAL_THRESHOLD)
    kept = [
        (place, poses.with_joints_above(0).above(min(doubtful, trusted)))
        for place, poses in seen
        if poses.scores.max(initial=0) >= trusted
    ]
    origin = origin_of(teacher, source.path, "teacher", source.is_video)
    table = model_labels(origin, kept, trusted)
    repeats, *_ = repeated_later([table, *known])
    return table.subset(np.flatnonzero(repeats < 0))
