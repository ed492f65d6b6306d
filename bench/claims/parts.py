"""One set of photographs as the three datasets of Jin et al.'s curriculum.

The parts stand for COCO, MPII and PoseTrack. The last is small, and needs the nose from the first
and the ears from the second, as PoseTrack needs COCO's nose and MPII's neck.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.linked import write_linked
from posearena.formats import read_annotations, read_split
from posearena.structures.similarity import joint_similarity, oks_spreads

SHARES = {"first": 0.6, "second": 0.32, "last": 0.08}
WITHHELD = {"first": ("ear",), "second": ("nose", "eye"), "last": ("eye",)}
# COCO's limbs reach the nose only through the ears and the eyes.
NECK = ("nose", "left_shoulder"), ("nose", "right_shoulder")


def split(coco: Path, folder: Path) -> dict[str, Path]:
    """Each part's dataset. All have the same validation pictures, with their own joints."""
    train, val = read_split(coco, "train"), read_split(coco, "val")
    whole = replace(train.skeleton, limbs=train.skeleton.limbs + NECK)
    ends = (len(train) * np.cumsum([*SHARES.values()][:-1])).round().astype(int)
    drawn = np.split(np.random.default_rng(0).permutation(len(train)), ends)
    for (name, withheld), rows in zip(WITHHELD.items(), drawn, strict=True):
        skeleton = whole.only([joint for joint in whole.joints if not joint.endswith(withheld)])
        part = train.subset(np.sort(rows))
        write_linked(folder / name, part.converted(skeleton), val.converted(skeleton))
    return {name: folder / name for name in SHARES}


def noses(coco: Path, out: Path) -> str:
    """How the noses that the model `relabelled` gave the second part compare with the true ones."""
    given = read_annotations(out / "relabelled/model-labelled/last-second-train.json")
    train = read_split(coco, "train")
    true = train.subset(np.flatnonzero(np.isin(train.images.ids, given.images.ids))).people
    ours, nose = given.converted(train.skeleton).people, train.skeleton.joints.index("nose")
    filled, known = ours.visibility[:, nose] > 0, true.visibility[:, nose] > 0
    spreads = oks_spreads(true.areas, train.skeleton.sigmas)
    similarity = joint_similarity(ours.joints, true.joints, spreads)[:, nose]
    return (
        f"Of {known.sum():,} withheld noses, {(filled & known).sum():,} were model-labelled, and "
        f"{(similarity[filled & known] >= 0.5).sum():,} of those at a keypoint similarity of 0.5. "
        f"{(filled & ~known).sum():,} went to people who had no nose label."
    )
