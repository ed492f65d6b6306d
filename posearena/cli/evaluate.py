"""`posearena evaluate TRUTH RESULTS`."""

import argparse
from pathlib import Path

import msgspec

from posearena.leaderboard.pages import Table, figure
from posearena.metrics import PROTOCOLS, Scores, evaluate
from posearena.metrics.box_tracks import DISTRACTORS
from posearena.metrics.heads import HEAD_FACTOR
from posearena.progress import say

_COLUMNS_PER_LINE = 8


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument(
        "truth",
        type=Path,
        help="an annotation file, a folder of PoseTrack or MOTChallenge sequences, or a dataset's "
        "folder, which stands for its validation split",
    )
    parser.add_argument("results", type=Path, help="any tool's results, or a run's folder")
    parser.add_argument("--category", metavar="NAME", help="which one, if the labels have several")
    parser.add_argument(
        "--protocol", choices=[*PROTOCOLS, *DISTRACTORS], help="default: the truth's own"
    )
    parser.add_argument(
        "--head-factor",
        type=float,
        default=HEAD_FACTOR,
        metavar="F",
        help="head size per neck-to-top distance, for people with no head box (%(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print every figure as one object")
    options = parser.parse_args(arguments)
    settings = options.protocol, options.head_factor, options.category
    scores = evaluate(options.truth, options.results, *settings)
    print(msgspec.json.encode(scores).decode() if options.json else _report(scores), flush=True)
    for note in scores.notes:
        say(f"Note: {note}")


def _report(scores: Scores) -> str:
    blocks = [f"Protocol: {scores.protocol}"]
    columns = list(scores.table.items())
    for start in range(0, len(columns), _COLUMNS_PER_LINE):
        names, values = zip(*columns[start : start + _COLUMNS_PER_LINE], strict=True)
        blocks.append(str(Table(list(names), [list(map(figure, values))], text_columns=0)))
    if scores.sequences:
        keys = [*map(str.lower, scores.table), "switches"]
        each = [[name, *(figure(own[k]) for k in keys)] for name, own in scores.sequences.items()]
        blocks.append(str(Table(["Sequence", *scores.table, "Switches"], each)))
    rows = [
        [name, figure(value, 2), figure(scores.official[name], 2)]
        for name, value in scores.metrics.items()
    ]
    blocks.append(str(Table(["", "metrics", "official"], rows, text_columns=0)))
    return "\n\n".join(blocks)
