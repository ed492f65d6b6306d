"""`posearena leaderboard add | show`."""

import argparse
from pathlib import Path

import msgspec

from posearena.metrics.protocols import pose_protocols


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    commands = parser.add_subparsers(required=True)
    adding = commands.add_parser("add", help="score results and file them")
    showing = commands.add_parser("show", help="print or write the rankings")
    for command, run in (adding, _add), (showing, _show):
        command.add_argument("board", type=Path, metavar="BOARD", help="the board's folder")
        command.set_defaults(run=run)

    add = adding.add_argument
    add("truth", type=Path, metavar="TRUTH", help="annotations, or a dataset's folder")
    add("results", type=Path, metavar="RESULTS", help="any tool's, or a run's folder")
    add("--name", required=True, metavar="N")
    add("--link", metavar="URL", help="where its name leads, such as its code or its W&B run")
    add("--note", metavar="TEXT", help="a line to show beside it")
    add("--true-boxes", action="store_true", help="it was given them, so it is not ranked")
    add("--category", metavar="NAME", help="which one, if the labels have several")
    add("--protocol", choices=pose_protocols(), help="default: the truth's own")

    showing.add_argument("--by", metavar="METRIC", help="default: mota, else the protocol's own")
    add = showing.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print a list of the entries, each ranking best first")
    add("--out", type=Path, metavar="FILE", help="write a .md, .html, .tex or .csv file")
    options = parser.parse_args(arguments)
    options.run(options)


def _add(options: argparse.Namespace) -> None:
    from posearena import leaderboard
    from posearena.leaderboard.pages import Page

    settings = options.name, options.protocol, options.category
    more = {key: getattr(options, key) for key in ("link", "note", "true_boxes")}
    entry = leaderboard.add(options.board, options.truth, options.results, *settings, **more)
    standings = leaderboard.standings(options.board)
    own = next(each for each in standings if any(map(entry.is_same, each.entries)))
    twins = [e.name for e in own.entries if e.hashes & entry.hashes and e.name != entry.name]
    twin = f" It has the same poses as {', '.join(twins)}." * bool(twins)
    print(Page("", f"Filed {entry.name}.{twin}", leaderboard.page([own]).sections[:1]))


def _show(options: argparse.Namespace) -> None:
    from posearena import leaderboard

    standings = leaderboard.standings(options.board, options.by)
    if options.out:
        leaderboard.export(standings, options.out)
    elif options.json:
        print(msgspec.json.encode(leaderboard.listed(standings)).decode())
    else:
        print(leaderboard.page(standings))
