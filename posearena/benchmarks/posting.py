"""What a leaderboard is told of a comparison's entries, now or later from their folders."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.results import Comparison, Entry, ModelResult, seed_folder
from posearena.leaderboard.board import post
from posearena.leaderboard.facts import Facts, weights_hash
from posearena.structures import Annotations


def save_facts(out: Path, lineup: Lineup, comparison: Comparison) -> None:
    """Beside each network's results. Only the first seed was timed."""
    for model in comparison.models:
        if (setup := model.setup) is None:
            continue
        facts = Facts.of_settings(model.settings, model.steps)
        facts = replace(facts, parameters=model.parameters, unranked=model.unranked)
        busy = comparison.bench is not None and comparison.bench.busy
        timed = replace(facts, latency_ms=model.median_ms.value, hardware=setup.hardware, busy=busy)
        networks = list(filter(None, [setup.model, setup.refiner, *setup.detectors]))
        for seed, results in enumerate(_result_files(model)):
            weights = weights_hash(Path(lineup.place(out, name, seed)) for name in networks)
            own = facts if seed or setup.untimed else timed
            replace(own, weights=weights).save_in(results.parent)


def post_all(
    board: Path, truth: Annotations, truth_name: str, entries: list[Entry], comparison: Comparison
) -> None:
    for entry, model in zip(entries, comparison.models, strict=True):
        known = list(map(Facts.of, _result_files(model)))
        for number, (name, poses) in enumerate(entry.submissions().items()):
            facts = known[0 if entry.tracked else number]
            post(board, truth, truth_name, poses, name, facts=facts)


def _result_files(model: ModelResult) -> Iterator[Path]:
    """Those of each seed."""
    yield (first := Path(model.results))
    for seed in list(model.seeds)[1:]:
        yield first.parent.with_name(seed_folder(model.name, seed)) / first.name
