"""`compare --sweep`."""

import argparse
import json
import re

import numpy as np
import pytest

import posearena
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.sweep import swept
from posearena.cli.compare import add_comparison_options, shared
from posearena.errors import InputError

RATE = "optimizer.learning_rate"
TINY = {
    "model": "GPN",
    "trunk": {"name": "test_resnet", "width": 16, "pretrained": False},
    "data": {"input_size": 64, "crop_size": 64, "batch_size": 2, "curve_images": 1},
    "budget": {"steps": 2},
}


def lineup(recipe, sweep, overrides=None, seeds=(), checkpoints=None):
    def lineup_of(settings):
        return Lineup.of(recipe, settings, seeds, checkpoints or {}, {}, {})

    return swept(lineup_of, recipe, overrides or {}, sweep)


@pytest.fixture
def tiny(tmp_path):
    (path := tmp_path / "tiny.json").write_text(json.dumps(TINY))
    return path


def test_a_value_that_is_added_later_is_all_that_trains(cli, tiny, every_format, tmp_path, capfd):
    out, data = tmp_path / "out", every_format / "coco"
    done = cli("compare", tiny, "--data", data, "--out", out, "--sweep", f"{RATE}=3e-3")
    assert "flatters" not in done.stdout
    first = out / "tiny-learning_rate-0.003/model.ckpt"
    trained = first.stat().st_mtime_ns

    comparison = posearena.compare(tiny, out, data, sweep={RATE: np.array([0.01, 0.003])})

    assert re.findall(r"Training (\S+) for", capfd.readouterr().err) == ["tiny-learning_rate-0.01"]
    assert first.stat().st_mtime_ns == trained
    assert [model.settings[RATE] for model in comparison.models] == [0.01, 0.003]
    assert "flatters the winner" in (out / "report.md").read_text()


def test_the_command_line_takes_lists_and_text_with_commas():
    add_comparison_options(parser := argparse.ArgumentParser())
    given = "a=[0.7,1],[1]", 'b="x, y",hf_hub:timm/z,null', "c=1e-3", "c=2"
    options = parser.parse_args([f"--sweep={each}" for each in given])
    expected = {"a": [[0.7, 1], [1]], "b": ["x, y", "hf_hub:timm/z", None], "c": [0.001, 2]}
    assert shared(options)["sweep"] == expected


def test_keys_give_a_grid_and_each_point_gets_every_seed(tiny):
    sweep = {RATE: [0.01, 1e-2, 1.0], "data.augmentation.zoom": [[1, 1], [0.5, 2]]}
    jobs = lineup(tiny, sweep, seeds=[4, 5]).jobs
    assert len(jobs) == 8
    run = jobs["tiny-zoom-0.5_2-learning_rate-1-seed5"]
    assert (run.data.augmentation.zoom, run.optimizer.learning_rate, run.seed) == ((0.5, 2), 1, 5)


def test_any_text_gives_a_folder_of_its_own(tiny):
    texts = ["../a/b", "../a:b", "蜂", "蟻", "x" * 300, "x" * 301, "a."]
    names = list(lineup(tiny, {"init": texts}).runs)
    assert len(names) == len(texts)
    assert all(re.fullmatch(r"[\w.-]{1,150}\w", name, re.ASCII) for name in names)


def test_variants_follow_their_models_and_testing_trains_nothing_more():
    sweep = {"models.detector-b.data.batch_size": [2, 4], "testing.mirror": [True, False]}
    found = lineup("detector-ensemble", sweep, {"models.detector-b-batch_size-4.seed": 9})
    assert len(found.runs) == 5 and found.jobs["detector-b-batch_size-4"].seed == 9
    assert found.entries["nms-mirror-false"].testing == {"mirror": False}
    sources = found.entries["ensemble-batch_size-4-mirror-true"].detector.sources
    assert sources == ("detector-a", "detector-b-batch_size-4", "detector-c")
    found = lineup(None, {"testing.scales": [[1], [1, 1.5]]}, checkpoints={"old": "a.ckpt"})
    assert list(found.entries) == ["old-scales-1", "old-scales-1_1.5"]


@pytest.mark.parametrize(
    ("sweep", "overrides", "message"),
    [
        ({"optimizer.rate": [1]}, {}, "there is no optimizer.rate"),
        ({RATE: [0.1, "fast"]}, {}, "must be a number, not 'fast'"),
        ({"data.input_size": [64, 65]}, {}, "multiple of 32"),
        ({"trunk.name": ["test_resnet", "no_such_net"]}, {}, "no_such_net"),
        ({"testing.mirror": [True, "maybe"]}, {}, "mirror must be"),
        ({RATE: "0.1,0.2"}, {}, "takes a list"),
        ({RATE: [0.1]}, {RATE: 0.2}, "both swept and set"),
        ({RATE: [0.1, 0.2]}, {f"models.tiny.{RATE}": 0.3}, "trained alike"),
        ({RATE: [0.1]}, {"models.other.seed": 1}, "names none of the models"),
        ({"seed": [0, 1]}, {}, "--seed"),
        ({"data.category": ["a", "b"]}, {}, "same labels"),
        ({RATE: range(1, 100), "trunk.width": range(99)}, {}, "at most 256"),
    ],
)
def test_mistakes_are_refused_before_any_training(sweep, overrides, message, tiny, every_format):
    with pytest.raises(InputError, match=message):
        posearena.compare(tiny, tiny.parent, every_format / "coco", overrides, sweep=sweep)
    assert not list(tiny.parent.rglob("run.json"))
