"""Every shipped recipe trains: all of them shrunk, and the papers' networks at their full size."""

import os

import pytest
import timm

from posearena import compare, fit
from posearena.benchmarks import effort, timing
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.leaderboard.pages import UNKNOWN, Page
from posearena.recipes.reading import load_recipe, read_recipe
from posearena.recipes.shipped import shipped_recipes
from posearena.reporting import published
from posearena.training.folder import RunFolder
from tests.builders import BRIEF, SMALL

SMALL_ARGUMENTS = {"size": [64, 64], "keypoint_regions": 1, "stages": 2, "stacks": 2, "blocks": 1}
SMALL_HEADS = {"proposals": 8, "box_regions": 8, "box_width": 8, "keypoint_width": 8}
SMALL_HEADS |= {"keypoint_dilations": [1, 2], "keypoint_cells": 28}
FEW = 2  # An untrained network finds people everywhere, and each costs time in later steps.


@pytest.fixture(scope="module")
def every_dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("every-dataset")
    formats = {name: name for name in ("coco", "mpii", "pascal", "waf")}
    formats |= {"posetrack": "posetrack18", "generated": "coco"}
    for name, format in formats.items():
        frames = 2 if name == "posetrack" else 1
        generate(root / name, format, Scenes(2, 1, frames, size=(128, 96), people=(2, 3)))
    return {name: root / name for name in formats}


def _is_capped(settings):
    return isinstance(settings, dict) and "max_people" in settings


def shrunk(run, recipe):
    """Overrides that leave a run its kinds of layer, stages, losses and optimiser, and no more."""
    arguments = run.model.init_args
    own = {key: value for key, value in SMALL_ARGUMENTS.items() if key in arguments}
    own |= {f"heads.{k}": v for k, v in SMALL_HEADS.items() if k in arguments.get("heads", ())}
    own |= {f"{part}.max_people": FEW for part, value in arguments.items() if _is_capped(value)}
    # The full systems open their models many times, and other recipes have the same trunks.
    is_kept = run.trunk.name == "paper" and not recipe.endswith("2017")
    more = {} if is_kept else {"trunk.name": "test_resnet"}
    more |= {"testing.scales": run.testing.scales[:2]} if len(run.testing.scales) > 1 else {}
    more |= {"testing.person_height": 40} if run.testing.person_height else {}
    return BRIEF | SMALL | more | {f"model.init_args.{key}": value for key, value in own.items()}


def assert_trained(folder):
    assert RunFolder(folder).read().steps >= 2  # Each stage takes at least one.
    assert all(weights.isfinite().all() for weights in Checkpoint.load(folder).state_dict.values())


@pytest.mark.parametrize("recipe", shipped_recipes())
def test_every_model_of_a_shipped_recipe_takes_two_steps(
    recipe, every_dataset, tmp_path, monkeypatch
):
    # What a model costs is tested elsewhere, and measuring it would take most of the time here.
    monkeypatch.setattr(timing, "PASSES", 1)
    monkeypatch.setattr(timing, "is_countable", lambda _: False)
    monkeypatch.setattr(effort, "count_flops", lambda _: 1)
    overrides = {}
    for name, run in load_recipe(recipe).items():
        fit(recipe, tmp_path / name, every_dataset, shrunk(run, recipe), model=name, score=False)
        assert_trained(tmp_path / name)
        overrides |= {f"models.{name}.{key}": value for key, value in shrunk(run, recipe).items()}
    # Only `compare` reads a recipe's variants. It finds the models trained, and starts no job.
    if variants := read_recipe(recipe).get("variants"):
        comparison = compare(recipe, tmp_path, every_dataset, overrides)
        assert variants.keys() <= {model.name for model in comparison.models}
        for section in published.sections(comparison):
            assert UNKNOWN not in str(Page("", "", [section]))


@pytest.mark.skipif(not os.environ.get("POSEARENA_FULL_SIZE"), reason="set POSEARENA_FULL_SIZE")
@pytest.mark.parametrize("recipe", ["gpn-coco", "paf-coco", "mspaf-coco", "mask-rcnn-r50-coco"])
def test_a_full_size_recipe_takes_two_steps_on_real_photographs(recipe, samples, tmp_path):
    fit(recipe, tmp_path, samples / "coco", BRIEF)
    assert_trained(tmp_path)


@pytest.mark.parametrize(
    ("recipe", "trunk"), [("paf-coco", "vgg19"), ("mask-rcnn-r50-coco", "resnet50")]
)
def test_a_trunk_that_cannot_be_downloaded_says_how_to_go_on(
    recipe, trunk, every_dataset, tmp_path, monkeypatch
):
    def offline(*_, **__):
        raise ConnectionError("the hub cannot be reached")

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    with pytest.raises(InputError, match=rf"{trunk}.*cannot be reached.*--no-pretrained"):
        fit(recipe, tmp_path, every_dataset, SMALL)
