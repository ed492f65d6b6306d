"""All that a comparison reads and writes, so that it can refuse a folder before any training."""

from collections.abc import Iterator
from pathlib import Path

from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.results import seed_folder
from posearena.benchmarks.tracks import trackers_for
from posearena.errors import InputError
from posearena.formats import result_files, results_name
from posearena.formats.validation import Validation, results_in
from posearena.leaderboard.facts import Facts
from posearena.outputs import Output, claim
from posearena.reporting import report_files
from posearena.structures import Annotations


def claim_folder(out: Path, lineup: Lineup, truth: Annotations) -> None:
    given = [results_in(path, truth) for path in lineup.results.values()]
    inputs = [*given, *(file for path in given for file in path.glob("*"))]
    inputs += [Path(entry.boxes) for entry in lineup.entries.values() if entry.boxes]
    claim([*report_files(out), *_results(out, lineup, truth)], inputs)


def _results(out: Path, lineup: Lineup, truth: Annotations) -> Iterator[Output]:
    file = results_name(truth)
    for name, entry in lineup.entries.items():
        _require_own(out / name, Path(lineup.place(out, entry.model)))
        yield from result_files(out / name / file, truth)
        yield from (Validation.file(out / name), Facts.file(out / name))
        for method in trackers_for(truth):
            yield from result_files(out / name / f"{method}-{file}", truth, tracked=True)
        for number, run in enumerate(lineup.runs.get(entry.model, {}).values()):
            if number:
                folder = out / seed_folder(name, run.seed)
                _require_own(folder, Path(lineup.place(out, entry.model, number)))
                yield from result_files(folder / file, truth)
                yield from (Validation.file(folder), Facts.file(folder))


def _require_own(folder: Path, model: Path) -> None:
    """Results beside a checkpoint are taken for its own, as by `leaderboard add`."""
    held = folder / "model.ckpt"
    if held.exists() and model.resolve() not in (folder.resolve(), held.resolve()):
        raise InputError(
            f"{folder} holds another model, whose results would be overwritten by those of "
            f"{model}. Choose another name or another --out"
        )
