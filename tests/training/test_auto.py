import json

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.recipes.choices import input_choice, shape_choices
from posearena.recipes.reading import load_recipe
from posearena.recipes.survey import Survey
from posearena.structures import Annotations, Images, Skeleton
from posearena.training.auto import chosen_recipe
from tests.builders import people_at

FISH = Skeleton.from_names(["head", "left_fin", "right_fin", "tail"], [("head", "tail")])


def chosen(degrees, length=100, side=1000):
    """The settings for fish that lie at these angles to the horizontal."""
    ways = np.exp(1j * np.radians(degrees))[:, None] * [0.5, 0.2j, -0.2j, -0.5] * length + side * (
        0.5 + 0.5j
    )
    images = Images(np.array([1]), np.array([""]), np.array([[side, side]]))
    survey = Survey.of(Annotations(FISH, images, people_at(np.dstack([ways.real, ways.imag]))))
    settings = input_choice(survey, False, "fish").settings
    for choice in shape_choices(survey, settings["data.input_size"], False):
        settings |= choice.settings
    return settings


def test_crops_turn_all_the_way_only_if_the_bodies_do():
    rng = np.random.default_rng(0)
    assert chosen(rng.uniform(0, 360, 200))["data.augmentation.degrees"] == 180
    from_the_side = rng.normal(0, 10, 200) + rng.choice([0, 180], 200)
    assert chosen(from_the_side)["data.augmentation.degrees"] == 25


def test_the_input_gives_a_body_the_same_pixels_whatever_the_camera():
    ways = np.arange(0, 360, 7)
    near, far, sharper = chosen(ways, 200), chosen(ways, 100), chosen(ways, 400, 4000)
    assert far["data.input_size"] == pytest.approx(2 * near["data.input_size"], rel=0.1)
    assert sharper["data.input_size"] == pytest.approx(far["data.input_size"], rel=0.1)
    assert far["data.crop_size"] == near["data.crop_size"]


def test_real_people_and_real_bees_get_about_what_trials_found(samples, tmp_path):
    people, bees = (
        load_recipe(chosen_recipe(samples / name, tmp_path / name, {}, None))["gpn"].data
        for name in ("coco", "bees")
    )
    assert 416 <= people.input_size <= 512 and people.augmentation.degrees == 25
    assert 896 <= bees.input_size <= 1024 and bees.augmentation.degrees == 180


def test_fit_auto_explains_itself_and_then_follows_the_edited_recipe(cli, datasets, tmp_path):
    command = "fit", "auto", "--data", datasets["coco"], "--out", tmp_path, "--no-score"
    small = "--no-pretrained", "--steps", 2, "--batch-size", 2, "--trunk.name", "test_resnet"
    done = cli(*command, *small, "--data.workers", -1, fails=True)
    assert "input_size" in done.stderr and "px long" in done.stderr
    assert "resnet18" not in done.stderr
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("width: 64", "width: 8"))
    cli(*command, *small)
    assert json.loads((tmp_path / "run.json").read_text())["recipe"]["trunk"]["width"] == 8


def test_a_recipe_for_other_labels_is_neither_used_nor_replaced(datasets, tmp_path):
    text = chosen_recipe(datasets["coco"], tmp_path, {}, "gpn").read_text()
    with pytest.raises(InputError, match="other labels"):
        chosen_recipe(datasets["mpii"], tmp_path, {}, "gpn")
    assert (tmp_path / "recipe.yaml").read_text() == text


def test_a_mistyped_option_is_not_written_into_the_recipe(datasets, tmp_path):
    with pytest.raises(InputError, match="resnet81"):
        chosen_recipe(datasets["coco"], tmp_path, {"trunk.name": "resnet81"}, "gpn")
    assert "resnet81" not in chosen_recipe(datasets["coco"], tmp_path, {}, "gpn").read_text()
