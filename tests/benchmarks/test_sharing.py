"""Variants share a run of their network where they can, and only there."""

import pytest

from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.predictions import enter, predict_seeds
from posearena.files import write_json
from posearena.formats import read_split


@pytest.mark.parametrize(
    ("other", "shares"),
    [
        ({"testing": {"decoding": {"cut": 0.1}}}, True),
        ({"testing": {"multicut": True}}, True),
        ({"testing": {"mirror": False}}, False),
        ({"testing": {"input_size": 64}}, False),
        ({"testing": {"scales": [1, 2]}}, False),
    ],
)
def test_only_a_variant_with_other_inputs_runs_the_network_again(
    compared, scenes, tmp_path, other, shares
):
    variants = {"gpn": {}, "other": {"model": "gpn"} | other}
    write_json(recipe := tmp_path / "recipe.json", {"variants": variants})
    lineup = Lineup.of(recipe, {}, [], {"gpn": compared / "gpn"}, {}, {})
    entrants = enter(lineup.entries, lineup, read_split(scenes, "val"), scenes, tmp_path)
    calls = []
    entrants["other"].estimator.network.register_forward_hook(lambda *_: calls.append(1))

    predict_seeds(entrants, lineup, tmp_path)

    assert bool(calls) != shares
    assert sum(map(len, entrants["other"].poses)) > 0
    first = tmp_path / "gpn/results.json"
    assert first.read_bytes() == (compared / "gpn/results.json").read_bytes()
