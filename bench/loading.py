"""`load_bottom_up` and `load_top_down`: JPEG files to samples with targets, against MMPose."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import Tensor

from bench.clock import timed
from bench.harness import Measurement, Setting, in_turn
from bench.peers.environments import PINS, interpreter, remote
from posearena.datamodules import DataSettings, PoseDataModule, Source
from posearena.formats import read_split
from posearena.lightning_modules import GPN, TwoStage
from posearena.memory import keep_freed_memory
from posearena.networks.trunks import Trunk
from posearena.targets import Batch, region_maps

STRIDE = 4
SETTINGS = DataSettings(input_size=512, crop_size=512, workers=0, cache_gigabytes=0)
ROUNDS, BATCHES_IN_ROUND, EXAMPLE_BATCHES = 9, 8, 4
MIN_PEAKED = 97.0  # Percent. Two people's joints that nearly coincide share one peak.


class Example(NamedTuple):
    """A sample's height and width, (K, H, W) maps, and (P, K, 2) joints in their cells."""

    shape: tuple[int, int]
    maps: np.ndarray
    joints: np.ndarray
    labelled: np.ndarray


def peaked(examples: Iterable[Example]) -> float:
    """The percentage of labelled joints in view that have a peak in their cell or next to it."""
    hits: list[bool] = []
    for _, maps, joints, labelled in examples:
        peaks = (maps == maximum_filter(maps, (1, 3, 3))) & (maps > 0.5)
        cells = joints.round().astype(int)
        people, kinds = np.nonzero(labelled & ((cells >= 0) & (cells < maps.shape[:0:-1])).all(-1))
        x, y = cells[people, kinds].T
        hits += maximum_filter(peaks, (1, 3, 3))[kinds, y, x].tolist()
    return 100 * float(np.mean(hits))


def _scene_targets(module: GPN, batch: Batch) -> tuple[Tensor, ...]:
    """As DEKR's: confidences and their mask, offsets and their weights."""
    gaussians = module.targets.gaussians(batch, STRIDE)
    return gaussians.confidences(), gaussians.supervised(), *module.targets.votes(gaussians)


def _person_targets(module: TwoStage, batch: Batch) -> tuple[Tensor, ...]:
    whole = batch.joints.new_tensor([[0, 0, *module.size]]) - 0.5
    cells = [side // STRIDE for side in module.size]
    maps, inside = region_maps(batch.joints, whole, cells, module.sigma)
    return maps, inside & batch.labelled


def _row(name: str, paradigm: type, targets: Callable, setting: Setting) -> dict[str, Measurement]:
    keep_freed_memory()  # As `fit` does.
    labels = read_split(setting.coco, setting.photographs.images.name)
    module = paradigm(labels.skeleton, Trunk("resnet18", pretrained=False))
    data = PoseDataModule([Source(labels)], labels, SETTINGS)
    data.cut_with(module.crops)
    data.pace = lambda _: 0.0  # One endless epoch.
    batches, size = iter(data.train_dataloader()), SETTINGS.batch_size

    def load(count: int) -> None:
        for _ in range(count):
            targets(module, next(batches))

    top_down = paradigm is TwoStage
    loader = "bench.peers.mmpose_loading:Loader", top_down, setting.photographs, setting.scratch
    with remote(interpreter("mmpose"), *loader) as call:
        count = max(1, setting.at_most(size * BATCHES_IN_ROUND) // size)
        sides = in_turn(
            [count] * ROUNDS,
            lambda count: timed(lambda: load(count)).seconds,
            lambda count: call("seconds", count * size),
        )
        theirs = [Example(*fields) for fields in call("examples", EXAMPLE_BATCHES * size)]
    ours: list[Example] = []
    for batch in islice(batches, EXAMPLE_BATCHES):
        ours += _examples(batch, targets(module, batch)[0], top_down)
    quality = peaked(ours), peaked(theirs)
    faults = [
        f"only {share:.1f}% of the joints of {side} have a peak in their target"
        for side, share in zip(("posearena", "the peer"), quality, strict=True)
        if not share >= MIN_PEAKED
    ]
    if len(sizes := {(each.shape, each.maps.shape) for each in ours + theirs}) > 1:
        faults.append(f"the sizes of pictures and maps differ: {sorted(sizes)}")
    measurement = Measurement(
        *(median(side) / (count * size) for side in sides),
        unit="a sample",
        measure="% of joints on a peak",
        quality=quality,
        faults=faults,
        details={"samples": ROUNDS * count * size, "peer": PINS["mmpose"][0]},
    )
    return {name: measurement}


load_bottom_up = partial(_row, "load_bottom_up", GPN, _scene_targets)
load_top_down = partial(_row, "load_top_down", TwoStage, _person_targets)


def _examples(batch: Batch, maps: Any, by_person: bool) -> Iterator[Example]:
    """`maps` are those of each crop, or of each person."""
    owners = torch.arange(len(maps)) if by_person else batch.owners
    for number, own_maps in enumerate(maps):
        joints, labelled = batch.cells(STRIDE)[owners == number], batch.labelled[owners == number]
        shape = tuple(batch.images.shape[1:3])
        yield Example(shape, own_maps.float().numpy(), joints.numpy(), labelled.numpy())
