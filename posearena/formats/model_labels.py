"""A model's poses as labels, for somebody to correct and then train on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.files import from_common_folder
from posearena.formats.origins import Origin, Place
from posearena.formats.records import Records, listed_images
from posearena.structures import Annotations, Category, Poses
from posearena.structures.poses import USUAL_JOINT_THRESHOLD
from posearena.structures.rows import Split


def model_labels(
    origin: Origin, pictures: Sequence[tuple[Place, Poses]], trusted: float = -np.inf
) -> Annotations:
    """Each picture's poses, with just the joints that a drawing would show.

    A pose that scores under `trusted` keeps its box alone, as a crowd does: it teaches nothing.
    """
    places, poses = [place for place, _ in pictures], [poses for _, poses in pictures]
    files, root = from_common_folder([str(place.file.absolute()) for place in places], Path())
    frames = np.array([-1 if place.frame is None else place.frame for place in places], np.int64)
    images = listed_images(
        files,
        ids=np.arange(1, len(places) + 1),
        sizes=np.array([place.size for place in places], np.int64).reshape(-1, 2),
    )
    images = replace(
        images,
        frames=frames if (frames >= 0).any() else None,
        sequences=np.array([place.sequence or origin.source.stem for place in places], str)
        if origin.tracked
        else None,
    )
    split = Split.of(poses, Poses.empty(len(origin.skeleton)))
    found = split.rows.with_joints_above(USUAL_JOINT_THRESHOLD)
    known = {"boxes": found.boxes, "track_ids": found.track_ids}
    records = Records.of(
        split.owners,
        found.joints.astype(float).round(2),
        **{name: column.round(2) for name, column in known.items() if column is not None},
    )
    labels = records[found.present.any(axis=1)].as_labels(
        origin.skeleton, images, root, [Category(1, origin.category)]
    )
    doubted, people = found.scores[found.present.any(axis=1)] < trusted, labels.people
    people = replace(people, visibility=people.visibility * ~doubted[:, None], crowd=doubted)
    return replace(labels, people=people, model_labelled=origin.skeleton.joints, notes=())
