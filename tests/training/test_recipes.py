import pytest

from posearena.errors import InputError
from posearena.lightning_modules import Optimizer
from posearena.lightning_modules.budget import Budget
from posearena.training.recipes import load_recipe


def test_overrides_reach_every_model_or_one():
    runs = load_recipe(
        "coco-small",
        {
            "budget.steps": 5,
            "optimizer.learning_rate": "1e-4",
            "models.gpn.model.init_args.stacks": 2,
        },
    )
    assert {run.budget for run in runs.values()} == {Budget(steps=5)}
    assert {run.optimizer.learning_rate for run in runs.values()} == {1e-4}
    assert runs["gpn"].model.init_args["stacks"] == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.batchsize": 4}, "batchsize"),
        ({"models.gpn.model.init_args.decoder.cutt": 4}, "cutt"),
        ({"models.gnp.seed": 1}, "none of the models"),
        ({"data.batch_size": "many"}, "batch_size"),
        ({"data.input_size": 100}, "multiple of 32"),
        ({"budget.minutes": -1}, "above 0"),
        ({"budget.minutes": 1, "budget.steps": 1}, "exactly one"),
        ({"trunk.name": "resnet19"}, "resnet19"),
        ({"model.class_path": "posearena.structures.Poses"}, "PoseModule"),
    ],
)
def test_a_mistaken_setting_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        load_recipe("demo", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "mapping"),
        ("models: [gpn]", "maps each name"),
        ("models: {../up: {}}", "cannot be named"),
        ("budget: {minutes: 1", "expected"),
        ("data: &a {scenes: *a}", "nested"),
    ],
)
def test_a_broken_recipe_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"(?s)mine.yaml.*{message}"):
        load_recipe(tmp_path / "mine.yaml")


def test_the_rate_rises_holds_and_falls_to_zero():
    rate = Optimizer(learning_rate=1, warm_up=0.1, decay=0.5).rate
    assert 0 < rate(0) < rate(0.05) < rate(0.1) == rate(0.5) == 1
    assert (rate(0.75), rate(1), rate(1.1)) == (0.5, 0, 0)
