"""The records of COCO results, whether for a dataset, for pictures or for tracks."""

from dataclasses import replace

import numpy as np
import pytest

from posearena.files import write_json
from posearena.formats import results
from posearena.structures import Poses

POSES = Poses(
    np.array([[[10, 20], [30, 60], [np.nan, np.nan]]]),
    np.array([[0.5, 0, 0]]),
    np.array([0.25]),
    track_ids=np.array([7]),
)
PICTURE = {"image_id": 3, "file_name": "a.jpg"}


@pytest.mark.parametrize(
    ("records", "kind", "expected"),
    [
        (
            results.pose_records(replace(POSES, track_ids=None), PICTURE),
            results.POSES,
            PICTURE | {"keypoints": [10, 20, 0.5, 30, 60, 0, 20, 40, 0]},
        ),
        (
            results.box_records(POSES.scored_boxes, PICTURE),
            results.BOXES,
            PICTURE | {"bbox": [10, 20, 20, 40]},
        ),
        (
            results.track_records(POSES, {"image_id": 4, "seconds": 0.2}),
            results.TRACKS,
            {"image_id": 4, "seconds": 0.2, "track_id": 7, "filled": [1]}
            | {"keypoints": [10, 20, 0.5, 30, 60, 0, 0, 0, 0]},
        ),
    ],
)
def test_a_record_has_its_values_and_is_known_again(tmp_path, records, kind, expected):
    assert records == [expected | {"category_id": 1, "score": 0.25}]
    write_json(path := tmp_path / "out.json", records)
    kinds = results.POSES, results.BOXES, results.TRACKS
    assert [each for each in kinds if each.recognises(path)] == [kind]
