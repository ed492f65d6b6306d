"""`posearena data generate`, `check`, `convert`, `suggest` and `download`."""

import argparse
import re
import sys
import tempfile
import textwrap
import uuid
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

import posearena
from posearena.progress import say
from posearena.wording import counted, plural

if TYPE_CHECKING:
    from posearena.datasets.check import Findings, Summary

_PROBLEMS_SHOWN = 10
_CATEGORY = "the kind of body, if the labels have several"


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, text, declare in (
        ("generate", "write generated scenes in a benchmark's format", _declare_generate),
        ("check", "count a dataset's labels, test its pictures and draw samples", _declare_check),
        ("convert", "write labels in another format", _declare_convert),
        (
            "suggest",
            "write the frames most worth labelling, with a model's labels to correct",
            partial(_declare_suggest, arguments=arguments),
        ),
        (
            "download",
            "download and unpack a public dataset; run again, it resumes",
            _declare_download,
        ),
    ):
        action = actions.add_parser(name, help=text, description=text, allow_abbrev=False)
        if arguments[:1] == [name]:  # Declaring imports what the action needs.
            declare(action)
    options = parser.parse_args(arguments)
    options.run(options)


def _declare_generate(parser: argparse.ArgumentParser) -> None:
    from posearena.datasets.generate import FORMATS
    from posearena.drawing.scenes import Scenes

    parser.add_argument("--format", choices=FORMATS, default="coco", help="(default: coco)")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    described = dict(re.findall(r"(\w+): (.+)", Scenes.__doc__ or ""))
    for name, default in vars(Scenes()).items():
        values = default if isinstance(default, tuple) else (default,)
        parser.add_argument(
            f"--{name}",
            type=type(values[0]),
            nargs=len(values) if len(values) > 1 else None,
            default=default,
            metavar="N",
            help=f"{described.get(name, '')} (default: {' '.join(map(str, values))})",
        )
    parser.set_defaults(run=_generate)


def _generate(options: argparse.Namespace) -> None:
    from posearena.drawing.scenes import Scenes

    given = {field.name: getattr(options, field.name) for field in fields(Scenes)}
    settings = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
    posearena.generate(options.out, options.format, Scenes(**settings))  # type: ignore[arg-type]
    say(f"The generated scenes are in {options.out}")


def _declare_download(parser: argparse.ArgumentParser) -> None:
    from posearena.datasets.download import DATASETS

    parser.add_argument("name", choices=DATASETS, help="coco-val has no training pictures")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--mirror", metavar="URL", help="a folder that holds the same archives")
    parser.set_defaults(run=_download)


def _download(options: argparse.Namespace) -> None:
    posearena.download(options.name, options.out, options.mirror)
    say(f"{options.name} is in {options.out}")


def _declare_convert(parser: argparse.ArgumentParser) -> None:
    from posearena.formats.label_output import LABEL_FORMATS

    add = parser.add_argument
    add("source", type=Path, metavar="IN", help="a dataset's folder, or one file of labels")
    add("out", type=Path, metavar="OUT", help="a new folder, or a file with the format's ending")
    add("--format", choices=sorted(LABEL_FORMATS), help="default: the one of OUT's ending")
    add("--category", metavar="NAME", help=_CATEGORY)
    parser.set_defaults(run=_convert)


def _convert(options: argparse.Namespace) -> None:
    for note in posearena.convert(options.source, options.out, options.format, options.category):
        say(note)
    say(f"The labels are in {options.out}")


def _declare_suggest(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    from posearena.cli.inference import MODEL, add_model_options
    from posearena.formats.label_output import LABEL_FORMATS

    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL)
    add("source", type=Path, metavar="VIDEO", help="a video, or a folder of pictures")
    add("--count", type=int, default=20, metavar="N", help="frames (default: %(default)s)")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    add("--format", choices=sorted(LABEL_FORMATS), default="coco", help="(default: coco)")
    add(
        "--data", action="append", default=[], metavar="LABELS",
        help="labels that exist already; frames that look like theirs are passed over",
    )  # fmt: skip
    add("--category", metavar="NAME", help=_CATEGORY)
    add_model_options(parser, arguments)
    parser.set_defaults(run=_suggest)


def _suggest(options: argparse.Namespace) -> None:
    from posearena.cli.inference import model_options

    names = "model", "source", "out", "count", "format", "data", "category"
    posearena.suggest(**{name: getattr(options, name) for name in names}, **model_options(options))


def _declare_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a dataset's folder, or one annotation file")
    parser.add_argument(
        "--sheet", type=Path, metavar="FILE", help="the drawn samples (default: a temporary file)"
    )
    parser.add_argument("--category", metavar="NAME", help=_CATEGORY)
    parser.add_argument("--json", action="store_true", help="print all findings as one object")
    parser.set_defaults(run=_check)


def _check(options: argparse.Namespace) -> None:
    temporary = Path(tempfile.gettempdir(), f"posearena-samples-{uuid.uuid4().hex[:8]}.jpg")
    findings = posearena.check(options.path, options.sheet or temporary, options.category)
    print(msgspec.json.encode(findings).decode() if options.json else _report(findings), flush=True)
    if count := findings.num_problems:
        sys.exit(f"{options.path}: {counted(count, 'problem')}")


def _report(findings: "Findings") -> str:
    blocks = [_split_report(name, summary) for name, summary in findings.splits.items()]
    closing = [f"Problem: {problem}" for problem in findings.problems]
    if findings.sheet:
        closing.append(f"Samples with their labels: {findings.sheet}")
    if not findings.num_problems:
        closing.append("No problems found.")
    return "\n\n".join([*blocks, "\n".join(closing)]).rstrip()


def _split_report(name: str, summary: "Summary") -> str:
    spread = [f"{n}:{images:,}" for n, images in enumerate(summary.people_per_image) if images]
    joints = [f"{joint}:{count:,}" for joint, count in summary.joints.items()]
    lines = [
        f"{name} ({summary.format}), with pictures in {summary.root}",
        f"  {counted(summary.images, 'image')}, {counted(summary.people, summary.noun)} with "
        f"joints, {summary.unlabelled:,} without, {counted(summary.crowds, 'crowd')}",
        _listing(f"Images by number of {plural(summary.noun)}", spread),
        _listing("Labels by joint", joints),
        *(f"  Note: {note}" for note in summary.notes),
        *(f"  Problem: {problem}" for problem in summary.problems[:_PROBLEMS_SHOWN]),
    ]
    if (more := len(summary.problems) - _PROBLEMS_SHOWN) > 0:
        lines.append(f"  ... and {counted(more, 'more problem')}, which --json lists")
    return "\n".join(lines)


def _listing(title: str, items: list[str]) -> str:
    return textwrap.fill(f"  {title}: {'  '.join(items)}", 100, subsequent_indent="    ")
