"""Each study's recipe, and the claims that are read from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.claims import parts
from bench.claims.finding import Find, find_boxes, find_poses
from bench.harness import ROOT
from posearena.metrics.sides import Side
from posearena.metrics.slices import measures
from posearena.recipes.reading import read_recipe
from posearena.training.data import Data

Recipe = dict[str, Any]


@dataclass(frozen=True)
class Claim:
    """That the entry `better` scores more than `worse`.

    Attributes:
        paper: By how many points it does in the paper, if that gives a figure.
        among: An (N,) mask of the labelled people that the claim is about, if not all.
        joints: Those that are scored, if not all.
    """

    says: str
    better: str
    worse: str
    paper: float | None = None
    among: Callable[[Side], np.ndarray] | None = None
    joints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    """A recipe, and what is asked of its entries.

    Attributes:
        settings: Changes to the recipe, by dotted key.
        data: Makes the recipe's datasets from a COCO folder, in a folder of its own.
        remark: Says more, from that COCO folder and the finished study's folder.
    """

    recipe: Recipe
    claims: list[Claim]
    settings: Recipe = field(default_factory=dict)
    find: Find = find_poses
    protocol: str = "coco"
    data: Callable[[Path, Path], Data] = lambda coco, folder: coco
    remark: Callable[[Path, Path], str] | None = None


def _between(measure: str, least: float, most: float = np.inf) -> Callable[[Side], np.ndarray]:
    def among(true: Side) -> np.ndarray:
        values = measures(true)[measure]
        return true.present.any(axis=1) & (least <= values) & (values <= most)

    return among


def _curricula(model: Recipe) -> Recipe:
    """Four ways to spend one budget. Each stage is validated on its first dataset."""

    def stage(name: str, steps: int, **shares: float) -> Recipe:
        return {"name": name, "datasets": shares, "budget": {"steps": steps}}

    first, last = stage("first", 2, first=1), stage("last", 1, last=1, second=1)
    relabel = {"relabel": {"dataset": "second", "joints": ["nose"]}}
    arms = {
        "last-alone": [stage("last", 1, last=1)],
        "mixed": [stage("last", 1, **dict(reversed(parts.SHARES.items())))],
        "curriculum": [first, last],
        "relabelled": [first, last | relabel],
    }
    return {name: model | {"stages": stages} for name, stages in arms.items()}


# A budget in steps is the same work on any machine. These sizes let two cores run every study.
_SHORT = {
    "budget.steps": 400,
    "data.input_size": 320,
    "data.crop_size": 160,
    "testing.mirror": False,
}
_SMALL = read_recipe("coco-small")
_MSPAF, _MASK_RCNN = (_SMALL["models"][name] for name in ("mspaf", "mask-rcnn"))
_PAF_OR_MSPAF = read_recipe(ROOT / "examples/paf-or-mspaf.yaml")["models"]

STUDIES = {
    "ablation": Study(
        read_recipe("gpn-ablation"),
        [
            Claim("The partition helps", "full", "no-partition", 0.4),
            Claim("Local greedy inference helps", "full", "no-greedy-inference", 1.2),
            Claim("Several scales help", "no-refinement", "vanilla", 1.6),
            Claim("Refinement helps", "full", "no-refinement", 2.6),
            Claim("A larger input helps", "full", "smaller-input", 2.7),
            Claim("The last stack beats the first", "vanilla", "vanilla-stack-1", 15.0),
            Claim("The second stack helps", "vanilla-stack-2", "vanilla-stack-1"),
            Claim("The third stack helps", "vanilla", "vanilla-stack-2"),
        ],
        _SHORT
        | {
            "models.refiner.model.init_args.size": [96, 128],
            "variants.smaller-input.testing.input_size": 224,
        },
    ),
    "decoders": Study(
        read_recipe("decoders"),
        [
            Claim("The partition beats PAF", "partition", "paf", 4.8),
            Claim("The partition beats a multicut", "partition", "multicut-on-votes", 6.1),
            Claim("A multicut beats greedy PAF", "multicut-on-fields", "paf"),
        ],
        _SHORT,
    ),
    "mspaf": Study(
        _SMALL | {"models": _PAF_OR_MSPAF, "testing": {"decoding": {"threshold": 0.2}}},
        [Claim("MSPAF beats PAF", "mspaf", "paf", 2.3)],
        _SHORT,
    ),
    "crowds": Study(
        _SMALL | {"models": {"mspaf": _MSPAF, "mask-rcnn": _MASK_RCNN}},
        [
            Claim(
                "Top-down leads on 1 or 2 people",
                "mask-rcnn",
                "mspaf",
                2.3,
                _between("people", 1, 2),
            ),
            Claim("It trails on 5 or more", "mspaf", "mask-rcnn", 10.4, _between("people", 5)),
            Claim(
                "It trails on overlapping people",
                "mspaf",
                "mask-rcnn",
                None,
                _between("overlap", 0.2),
            ),
        ],
    ),
    "detectors": Study(
        read_recipe("detector-ensemble"),
        [
            Claim("The ensemble beats its first detector", "ensemble", "nms", 2.5),
            Claim("Soft-NMS helps the ensemble", "ensemble-soft-nms", "ensemble", 0.3),
            Claim("Soft-NMS helps one detector", "soft-nms-gaussian", "nms"),
        ],
        _SHORT,
        find_boxes,
        "boxes",
    ),
    "curriculum": Study(
        _SMALL | {"models": _curricula(_MSPAF)},
        [
            Claim("The curriculum beats its last part alone", "curriculum", "last-alone"),
            Claim("It beats mixing all the parts", "curriculum", "mixed"),
            Claim("Model-labelled noses help", "relabelled", "curriculum"),
            Claim("They help the nose itself", "relabelled", "curriculum", joints=("nose",)),
        ],
        _SHORT,
        data=parts.split,
        remark=parts.noses,
    ),
}
