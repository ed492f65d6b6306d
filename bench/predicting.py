"""`keypoint_rcnn_predict`: decoded photographs to poses, against torchvision."""

from dataclasses import replace
from itertools import chain

import numpy as np

from bench.clock import timed
from bench.harness import Measurement, Setting, in_turn, shortfalls
from bench.judging import ap_of
from bench.peers.torchvision_rcnn import Predictor
from posearena import fit, load_estimator
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.formats import read_split
from posearena.formats.listed import read_listed_image
from posearena.memory import keep_freed_memory

IMAGES, PARTS, WARM_UP = 538, 4, 4
# In AP, of which the aim is 0.5 either way. torchvision puts joints on whole pixels, which costs
# it about that much, so only a wider gap would mean that it runs another model.
MAY_TRAIL = {"ours": 0.5, "peer": 1.0}


def keypoint_rcnn_predict(setting: Setting) -> dict[str, Measurement]:
    """One unmirrored pass of each side over the photographs, taking turns by parts."""
    keep_freed_memory()  # As `predict` does. Both sides run in this process.
    if not (path := setting.runs / "small/mask-rcnn/model.ckpt").exists():
        fit("mask-rcnn-small", path.parent, setting.coco)
    saved = Checkpoint.load(path)
    ours, peer = load_estimator(path, mirror=False), Predictor(saved.module(), saved.input_size)
    # torchvision's proposals are fixed in number, and a limit on people fixes ours too.
    ours.network.heads = replace(ours.network.heads, max_people=ours.network.heads.proposals)
    truth = read_split(setting.coco, setting.photographs.images.name)
    truth = truth.subset(truth.spread(setting.at_most(IMAGES)))
    images = [read_listed_image(truth, row) for row in range(len(truth))]
    for side in ours, peer:
        side(images[:WARM_UP])

    parts = [[images[row] for row in rows] for rows in np.array_split(range(len(images)), PARTS)]
    sides = in_turn(parts, lambda p: timed(lambda: ours(p)), lambda p: timed(lambda: peer(p)))
    found = (list(chain.from_iterable(part.output for part in side)) for side in sides)
    labels = setting.photographs.labels
    quality = tuple(ap_of(poses, truth, labels, setting.scratch) for poses in found)
    measurement = Measurement(
        *(sum(part.seconds for part in side) / len(images) for side in sides),
        unit="an image",
        measure="AP",
        quality=quality,
        faults=shortfalls("AP", quality, **MAY_TRAIL),
        details={"images": len(images), "precision": ours.precision},
    )
    return {"keypoint_rcnn_predict": measurement}
