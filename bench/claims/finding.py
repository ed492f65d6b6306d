"""Training a study's models, and what each of its entries then finds, for each seed.

Unlike `compare`, this times nothing. Results are kept until a variant or its weights change.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from posearena import detect
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.predictions import enter, predict_seeds, train_variants
from posearena.benchmarks.results import seed_folder
from posearena.files import write_json
from posearena.formats import read_results, results_name
from posearena.formats.results import read_boxes
from posearena.structures import Annotations, Poses
from posearena.training.data import Data
from posearena.training.jobs import train_all

Found = dict[str, list[Sequence[Poses]]]
Find = Callable[[Lineup, Annotations, Data, Path], Found]


def find_poses(lineup: Lineup, truth: Annotations, data: Data, out: Path) -> Found:
    variants = train_variants(lineup, truth, data, out)
    with _stale(lineup, variants, out) as names:
        due = {name: variants[name] for name in names}
        predict_seeds(enter(due, lineup, truth, data, out), lineup, out)
    return {
        name: [
            read_results(each / results_name(truth), truth) for each in _folders(lineup, name, out)
        ]
        for name in variants
    }


def find_boxes(lineup: Lineup, truth: Annotations, data: Data, out: Path) -> Found:
    """Those of each entry's detector. No other model is trained."""
    detectors = {name: each.detector for name, each in lineup.entries.items() if each.detector}
    used = {source: lineup.runs[source] for each in detectors.values() for source in each.sources}
    train_all(replace(lineup, runs=used).jobs, data, out)
    with _stale(lineup, detectors, out) as names:
        for name in names:
            sources = tuple(lineup.place(out, each) for each in detectors[name].sources)
            settings = replace(detectors[name], source=sources)
            detect(settings, truth.inputs[0], out / name / "boxes.json", truth.root)
    boxes = {name: read_boxes(out / name / "boxes.json", truth) for name in detectors}
    return {name: [[Poses.of_boxes(each, 1) for each in own]] for name, own in boxes.items()}


@contextmanager
def _stale(lineup: Lineup, names: Iterable[str], out: Path) -> Iterator[list[str]]:
    """Those whose results must be made. Afterwards they count as made."""
    path, stamps = out / "made.json", {}
    for name in names:
        jobs = [job for model in lineup.entries[name].networks for job in lineup.runs[model]]
        weights = filter(Path.exists, (out / job / "model.ckpt" for job in jobs))
        stamps[name] = repr((lineup.entries[name], [each.stat().st_mtime_ns for each in weights]))
    made = json.loads(path.read_text()) if path.exists() else {}
    write_json(path, kept := {name: own for name, own in stamps.items() if made.get(name) == own})
    yield [name for name in stamps if name not in kept]
    write_json(path, stamps)


def _folders(lineup: Lineup, name: str, out: Path) -> list[Path]:
    later = lineup.seeds_of(lineup.entries[name].model)[1:]
    return [out / name, *(out / seed_folder(name, seed) for seed in later)]
