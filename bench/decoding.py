"""`decode_paf` and `decode_partition`: a perfect network's maps to poses, against sleap-nn."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
import torch

from bench.clock import Timed, timed
from bench.harness import Measurement, Setting, in_turn, shortfalls
from bench.judging import ap_of
from bench.peers.environments import PINS, interpreter, remote
from bench.simulated import write_crowds
from posearena.datamodules.crops import warp_sample
from posearena.formats import read_annotations
from posearena.lightning_modules import GPN, MSPAF
from posearena.networks.trunks import Trunk
from posearena.structures import Annotations, Poses
from posearena.structures.geometry import Affine
from posearena.structures.skeleton import COCO
from posearena.targets import affinity_fields

SIZE, STRIDE = 512, 4
IMAGES, CROWDED_SCENES, CROWDS = 300, 40, (10, 30, 50)
REPEATS = 5
MAX_PEOPLE = 64  # COCO counts 20 poses in an image, which would hide most of a crowd.
# sleap-nn joins people along a tree, so one unlabelled joint cuts a person in two. That is its
# method, and no setting mends it; a wider gap would mean that it was given the wrong maps.
MAY_TRAIL = {"ours": 0.5, "peer": 25.0}
# Parent first. Shoulders and hips are the joints that are most often labelled.
TREE = [("left_shoulder", "right_shoulder"), ("left_shoulder", "nose")] + [
    (parent if parent == "nose" else f"{side}_{parent}", f"{side}_{child}")
    for side in ("left", "right")
    for parent, child in [
        ("nose", "eye"), ("shoulder", "ear"), ("shoulder", "elbow"), ("elbow", "wrist"),
        ("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle"),
    ]
]  # fmt: skip


class Scene(NamedTuple):
    """Our maps, the (H, W, 2L) fields of `TREE`, and the warp from them back to the image."""

    maps: Any
    tree_fields: np.ndarray
    back: Affine


def _row(name: str, paradigm: type[GPN | MSPAF], setting: Setting) -> dict[str, Measurement]:
    module = paradigm(COCO, Trunk("resnet18", pretrained=False)).eval()
    files = {name: setting.photographs.labels}
    for people in CROWDS if setting.unseen else ():
        files[f"{name}_{people}_people"] = path = setting.scratch / f"crowds-{people}.json"
        write_crowds(path, files[name], CROWDED_SCENES, people)
    decoder = "bench.peers.sleap_decoding:Decoder", list(COCO.joints), TREE, STRIDE
    with remote(interpreter("sleap-nn"), *decoder) as call:
        return {label: _measure(module, call, path, setting) for label, path in files.items()}


decode_paf = partial(_row, "decode_paf", MSPAF)
decode_partition = partial(_row, "decode_partition", GPN)


@torch.inference_mode()
def _measure(module: GPN | MSPAF, call: Callable, labels: Path, setting: Setting) -> Measurement:
    """The mean over scenes of each one's median time."""
    truth = read_annotations(labels)
    truth = truth.subset(truth.spread(setting.at_most(IMAGES)))
    estimator = module.estimator(SIZE)

    def ours(scene: Scene) -> Timed:
        seconds, found = timed(lambda: estimator.decode(scene.maps), REPEATS)
        return Timed(seconds, scene.back.poses(found.poses))

    def peer(scene: Scene) -> Timed:
        confidences = scene.maps.logits.sigmoid().contiguous().numpy()
        seconds, found = call("decode", confidences, scene.tree_fields, REPEATS)
        return Timed(seconds, scene.back.poses(Poses(*found)))

    sides = in_turn(_scenes(module, truth), ours, peer)
    quality = tuple(
        ap_of([each.output for each in side], truth, labels, setting.scratch, MAX_PEOPLE)
        for side in sides
    )
    return Measurement(
        *(mean(each.seconds for each in side) for side in sides),
        unit="a scene",
        measure="AP",
        quality=quality,
        faults=shortfalls("AP", quality, **MAY_TRAIL),
        details={"scenes": len(truth), "peer": PINS["sleap-nn"][0]},
    )


def _scenes(module: GPN | MSPAF, truth: Annotations) -> Iterator[Scene]:
    tree = torch.tensor([[COCO.joints.index(joint) for joint in limb] for limb in TREE])
    no_picture = np.zeros((1, 1, 3), np.uint8)
    for row, scale in enumerate(SIZE / truth.images.sizes.max(axis=1)):
        warp = Affine.zoom(scale, scale)
        crop = warp_sample(no_picture, truth.people_in(row), [], warp, (SIZE, SIZE))
        fields = affinity_fields(crop, tree, STRIDE)[0][0].permute(1, 2, 0).contiguous()
        yield Scene(module.perfect_output(crop), fields.numpy(), warp.inverse())
