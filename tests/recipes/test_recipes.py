from operator import attrgetter

import pytest

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.model import build_module
from posearena.errors import InputError
from posearena.lightning_modules.budget import Budget
from posearena.recipes.reading import load_recipe
from posearena.recipes.trainer import trainer_arguments
from posearena.settings import flatten
from posearena.structures import COCO
from tests.builders import MODELS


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
        ({"model.class_path": "absent.Model"}, "cannot import absent.Model"),
        ({"model.init_args.trunk.width": 8}, "no model.init_args.trunk, only"),
        ({"optimizer.decay": float("inf")}, "optimizer.decay must be a plain and finite"),
    ],
)
def test_a_mistaken_setting_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        load_recipe("demo", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "mapping"),
        ("models: [gpn]", "models must be a mapping"),
        ("models: {../up: {}}", "cannot be named"),
        ("budget: {minutes: 1", "expected"),
        ("data: &a {scenes: *a}", "nested"),
    ],
)
def test_a_broken_recipe_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"(?s)mine.yaml.*{message}"):
        load_recipe(tmp_path / "mine.yaml")


@pytest.mark.parametrize("name", ["gpn", "mspaf", "mask-rcnn"])
def test_every_setting_of_a_model_reaches_it_and_its_checkpoint(name, tmp_path):
    defaults = dict(flatten(load_recipe("demo")[name].model.init_args, "."))
    changed = {key[1:]: 2 * value for key, value in defaults.items() if type(value) in (int, float)}
    overrides = {f"models.{name}.model.init_args.{key}": value for key, value in changed.items()}
    run = load_recipe("demo", overrides)[name]
    weights = build_module(run.model, COCO, run.trunk, run.optimizer).state_dict()
    Checkpoint(run.model, run.trunk, COCO, 96, weights).save(tmp_path / "model.ckpt")
    module = Checkpoint.load(tmp_path).module()
    nested = {key: value for key, value in changed.items() if "." in key}
    owner = module.network if name == "mask-rcnn" else module
    assert {key: attrgetter(key)(owner) for key in nested} == nested and len(nested) > 5


def test_the_trainers_callbacks_and_logger_are_given_by_class_path(tmp_path):
    monitor = {"class_path": "lightning.pytorch.callbacks.LearningRateMonitor"}
    overrides = {
        "trainer.callbacks": [monitor | {"init_args": {"log_momentum": True}}],
        "trainer.logger.class_path": "lightning.pytorch.loggers.CSVLogger",
        "trainer.logger.init_args.save_dir": str(tmp_path),
    }
    run = load_recipe("demo", overrides)["gpn"]
    # Released runs' records have the defaults too, and a run resumes only if they are the same.
    assert run.trainer["callbacks"][0]["init_args"]["log_weight_decay"] is False
    arguments = trainer_arguments(run.trainer)
    assert arguments["callbacks"][0].log_momentum and arguments["logger"].save_dir == str(tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_coco_small_compares_the_small_recipes(name):
    assert load_recipe("coco-small")[name] == load_recipe(f"{name}-small")[f"{name}-small"]


@pytest.mark.parametrize("recipe", ["gpn-pascal", "gpn-waf"])
def test_fine_tuning_from_nothing_is_warned_of(recipe, capsys):
    load_recipe(recipe, {"init": "runs/gpn-mpii"})
    assert not capsys.readouterr().err
    load_recipe(recipe)
    assert "fine-tuning gpn-mpii. Without --init" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "r.yaml",
            "data: {batch_size: 2}\nseed: 1\ndata: {workers: 0}",
            "given twice, on lines 1 and 3",
        ),
        ("r.yaml", "models:\n  a: {}\n  a: {}", "'a' is given twice, on lines 2"),
        ("r.yaml", "data.workers: 1\ndata: {workers: 0}", "'data.workers' is given twice"),
        ("r.json", '{"seed": 1, "seed": 2}', "'seed' is given twice"),
    ],
)
def test_a_repeated_key_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        load_recipe(tmp_path / name)


def test_another_trunk_does_not_inherit_the_recipes_options():
    assert load_recipe("demo", {"trunk.name": "resnet18"})["gpn"].trunk.options == {}
