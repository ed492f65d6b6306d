"""Small tables of labels, built in memory, for the scorers' tests."""

from dataclasses import replace

import numpy as np

from posearena.formats.records import Records, listed_images
from posearena.formats.skeletons import POSETRACK17

HEAD_SIZE = 30  # 0.6 of the diagonal of a 30 x 40 box.


def standing(frames, skeleton=POSETRACK17, protocol="posetrack"):
    """One sequence. Each frame maps a track id to the x at which that person stands."""
    people = [(row, *person) for row, frame in enumerate(frames) for person in frame.items()]
    image, tracks, xs = np.array(people, float).reshape(-1, 3).T
    joints = np.zeros((len(people), len(skeleton), 2))
    joints[..., 0], joints[..., 1] = xs[:, None], 100 + 40 * np.arange(len(skeleton))
    heads = np.tile([0.0, 0, 30, 40], (len(people), 1))
    images = listed_images(
        [f"clip/{row}.jpg" for row in range(len(frames))],
        sequences=np.full(len(frames), "clip"),
        labelled=np.ones(len(frames), bool),
    )
    records = Records.of(image, joints, head_boxes=heads, track_ids=tracks)
    return records.as_truth(skeleton, images, "posetrack18", protocol, None)


def perfect(truth):
    return [truth.people_in(row).as_poses() for row in range(len(truth))]


def predicted(frames, skeleton=POSETRACK17):
    return perfect(standing(frames, skeleton))


def with_people(truth, **fields):
    return replace(truth, people=replace(truth.people, **fields))
