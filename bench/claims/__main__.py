"""Test the papers' claims on real photographs, and print the rows of their table."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.claims.studies import STUDIES, Claim, Study
from bench.harness import ROOT, samples_folder
from posearena.benchmarks.lineup import Lineup
from posearena.benchmarks.ranking import score_gap
from posearena.errors import InputError
from posearena.files import write_json
from posearena.memory import keep_freed_memory
from posearena.metrics import protocol_named
from posearena.metrics.bootstrap import Bootstrap, Estimate
from posearena.metrics.seeds import usual_spread
from posearena.settings import flatten
from posearena.structures import Annotations, Poses
from posearena.training.folder import RunFolder
from posearena.training.jobs import last_split
from posearena.yamltext import load_yaml

HEADING = "| Claim | The paper's gain | Our AP | Our gain | Agrees |\n|---|--:|--:|--:|---|"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.claims", description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--seed", nargs="+", type=int, default=[])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="recipe settings")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs", help="holds claims/STUDY")
    options = parser.parse_args()
    pairs = (each.partition("=") for each in options.set)
    # The learning curves are of no use here.
    overrides = {"data.curve_images": 4}
    overrides |= flatten({key: load_yaml(value) for key, _, value in pairs})
    coco, lines, remarks = samples_folder() / "coco", [HEADING], []
    keep_freed_memory()
    for name in options.studies:
        study, out = STUDIES[name], options.runs / "claims" / name
        lines += rows(study, coco, out, options.seed, overrides)
        if study.remark:
            remarks += ["", study.remark(coco, out)]
    print("\n".join(lines + remarks))


def rows(
    study: Study, coco: Path, out: Path, seeds: Sequence[int], overrides: dict[str, Any]
) -> Iterator[str]:
    """A row for each claim. The intervals are not corrected for their number."""
    if seeds and any("seed" in each for each in study.recipe["models"].values()):
        raise InputError(f"the models of {out.name} have seeds of their own, so leave out --seed")
    data = study.data(coco, out / "data")
    write_json(out / "recipe.json", study.recipe, 2)
    lineup = Lineup.of(out / "recipe.json", study.settings | overrides, seeds, {}, {}, {})
    truth = last_split(next(iter(lineup.jobs.values())), data, out, "val")
    truth = replace(truth, protocol=study.protocol)
    found = study.find(lineup, truth, data, out)
    steps = min(RunFolder(out / job).read().steps for job in lineup.jobs if (out / job).exists())
    for claim in study.claims:
        pair = claim.better, claim.worse
        (ours, count), (theirs, _) = (resampled(claim, truth, found[name]) for name in pair)
        scores = [float(np.mean(each, axis=0)[0]) for each in (ours, theirs)]
        one, other = (usual_spread(each, steps, truth.people.posed.sum()) for each in scores)
        # Where one only adds networks to the other's, the luck in training those is the same.
        fewer, more = sorted(({*lineup.entries[name].networks} for name in pair), key=len)
        yield row(
            claim, scores, score_gap(ours, theirs, count, None if fewer <= more else (one, other))
        )


def resampled(
    claim: Claim, truth: Annotations, seeds: list[Sequence[Poses]]
) -> tuple[list[np.ndarray], int]:
    """Each seed's (1 + B,) samples of the AP that a claim is about, and its count of pictures."""
    protocol, bootstrap = protocol_named(truth.protocol), Bootstrap(truth)
    if claim.joints:
        whole, truth = truth.skeleton, truth.converted(truth.skeleton.only(claim.joints))
        seeds = [[each.converted(whole, truth.skeleton) for each in own] for own in seeds]
    matches = [protocol.match(truth, poses) for poses in seeds]
    among = claim.among(true := matches[0].true) if claim.among else None
    count = bootstrap.count if among is None else len(np.unique(true.image[among]))
    return [protocol.headline(each, bootstrap.weights, among) for each in matches], count


def row(claim: Claim, scores: Sequence[float], gain: Estimate) -> str:
    opposite = Estimate(-gain.value, -gain.high, -gain.low)
    cells = [
        claim.says,
        "" if claim.paper is None else f"{claim.paper:.1f}",
        "{:.1f} and {:.1f}".format(*scores),
        f"{gain.value:z.1f} ({gain.low:z.1f} to {gain.high:z.1f})".replace("-", "\N{MINUS SIGN}"),
        "Yes" if gain.above_zero else "No" if opposite.above_zero else "Not clear",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"bench: {error}")
