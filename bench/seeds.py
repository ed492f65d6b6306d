"""How often a comparison names a winner between seeds of one model, and between real rivals.

    python -m bench.seeds OUT --model gpn --steps 120 200 --seeds 16

trains a pool of toy models on generated scenes for each number of steps, and compares every two
and three of a pool, and every two of neighbouring pools. Run again, it trains only what is missing.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise, product
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

import posearena
from posearena.benchmarks.ranking import score_gaps
from posearena.benchmarks.results import ModelResult
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_results, read_split
from posearena.metrics import protocol_named
from posearena.metrics.bootstrap import Bootstrap
from posearena.metrics.seeds import usual_spread

TOY = {"data.input_size": 96, "data.crop_size": 64, "data.batch_size": 8, "data.curve_images": 1}
TOY |= {"testing.mirror": False}


class Trained(NamedTuple):
    """`samples` is (1 + B,): the score, then its resamples."""

    steps: int
    people: int
    samples: np.ndarray


def pool(out: Path, data: Path, model: str, steps: int, seeds: int) -> Iterator[Trained]:
    truth = read_split(data, "val")
    protocol, weights = protocol_named(truth.protocol), Bootstrap(truth).weights
    for seed in range(seeds):
        results = out / f"seed{seed}/results.json"
        if not results.exists():
            settings = TOY | {"trainer.precision": "32-true", "budget.steps": steps, "seed": seed}
            posearena.fit("demo", results.parent, data, settings, model)
        matches = protocol.match(truth, read_results(results, truth))
        yield Trained(steps, int(truth.people.posed.sum()), protocol.headline(matches, weights))


def has_winner(entries: Sequence[Sequence[Trained]], images: int, told: bool) -> bool:
    """Each entry has one seed or several. Unless `told`, their steps are not known."""
    samples, models = {}, {}
    for name, runs in zip("abc", entries, strict=False):
        samples[name] = [run.samples for run in runs]
        score = fmean(run.samples[0] for run in runs)
        spread = usual_spread(score, runs[0].steps if told else None, runs[0].people)
        models[name] = ModelResult(name, "", seed_spread=spread)
    return all(gap.clear for gap in score_gaps(samples, models, images)[: len(entries) - 1])


def report(title: str, contests: Iterable[Sequence[Sequence[Trained]]], images: int) -> None:
    contests = list(contests)
    told, untold = (sum(has_winner(c, images, told) for c in contests) for told in (True, False))
    shares = f"{told / len(contests):.1%}; as bare result files, {untold / len(contests):.1%}"
    print(f"  {title}: a winner in {told} of {len(contests)}, {shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="gpn", help="one of the demo's")
    parser.add_argument("--steps", type=int, nargs="+", default=[120])
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--train", type=int, default=200, help="scenes to train on")
    parser.add_argument("--scenes", type=int, default=0, help="the seed of the scenes")
    options = parser.parse_args()
    scenes = Scenes(options.train, 150, people=(1, 2), height=(0.7, 0.9), seed=options.scenes)
    name = f"{options.train}-{options.scenes}"
    if not (data := options.out / f"scenes-{name}").exists():
        generate(data, "coco", scenes)
    pools = []
    for steps in options.steps:
        out = options.out / f"{options.model}-{steps}-{name}"
        pools.append(runs := list(pool(out, data, options.model, steps, options.seeds)))
        scores = [float(run.samples[0]) for run in runs]
        allowed = usual_spread(fmean(scores), steps, runs[0].people)
        spreads = f"{stdev(scores):.2f}, against {allowed:.2f} allowed"
        print(f"{steps} steps: {fmean(scores):.1f} AP, with a standard deviation of {spreads}")
        alone = [[run] for run in runs]
        report("pairs", combinations(alone, 2), scenes.val)
        report("triples", combinations(alone, 3), scenes.val)
        twos = combinations(combinations(range(len(runs)), 2), 2)
        apart = ([[runs[n] for n in two] for two in c] for c in twos if len({*c[0], *c[1]}) == 4)
        report("two seeds against two", apart, scenes.val)
    for fewer, more in pairwise(pools):
        print(f"{fewer[0].steps} steps against {more[0].steps}:")
        report("pairs", (([a], [b]) for a, b in product(fewer, more)), scenes.val)
        report(
            "two seeds against two",
            product(*(combinations(p, 2) for p in (fewer, more))),
            scenes.val,
        )


if __name__ == "__main__":
    main()
