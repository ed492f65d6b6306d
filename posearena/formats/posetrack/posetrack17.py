"""One PoseTrack 2017 sequence: MPII's `annolist`, as JSON or as the original `.mat`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posearena.formats import annolist
from posearena.formats.annolist import Frame
from posearena.formats.clips import Clip, track_ids
from posearena.formats.records import listed_images
from posearena.formats.skeletons import POSETRACK17
from posearena.structures import Annotations, Poses


def parse(frames: Sequence[Frame], path: Path) -> Clip:
    labelled = np.array([any(frame.is_labeled) for frame in frames], bool)
    polygons = [
        (row, np.array([(point.x[0], point.y[0]) for point in region.point if point.x and point.y]))
        for row, frame in enumerate(frames)
        for region in frame.ignore_regions
    ]
    return Clip(
        "posetrack17",
        POSETRACK17,
        listed_images([frame.file for frame in frames], labelled=labelled),
        annolist.read_records(frames, POSETRACK17, path),
        polygons,
    )


def document(truth: Annotations, rows: range, poses: Sequence[Poses] | None) -> dict[str, Any]:
    """These frames as JSON values: with `poses` as results, and without as labels."""
    assert truth.images.labelled is not None
    frames = []
    for number, row in enumerate(rows, 1):
        if poses is None:
            labels = truth.people_in(row)
            people, ids = annolist.true_people(labels, origin=0), labels.track_ids
        else:
            found = poses[row].converted(truth.skeleton, POSETRACK17)
            people, ids = annolist.found_people(found, origin=0), found.track_ids
        for person, track in zip(people, track_ids(ids, len(people)).tolist(), strict=True):
            person["track_id"] = [track]
        frames.append(
            {
                "image": [{"name": str(truth.images.files[row])}],
                "imgnum": [number],
                "is_labeled": [int(truth.images.labelled[row])],
                "annorect": people,
            }
        )
    return {"annolist": frames}
