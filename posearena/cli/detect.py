import argparse

import posearena
from posearena.cli.inference import (
    DETECTOR,
    add_batch_size,
    add_detector_settings,
    add_precision,
    detector_settings,
)
from posearena.cli.options import add_category


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add = parser.add_argument
    add("detector", nargs="+", metavar="DETECTOR", help=DETECTOR)
    add("source", metavar="ANNOTATIONS", help="a file that lists images, or a dataset's folder")
    add("--out", required=True, metavar="FILE", help="COCO box results, as --boxes takes them")
    add("--images", metavar="DIR", help="where the annotation file's images are")
    add_detector_settings(parser, arguments)
    add_category(parser)
    add_precision(parser)
    add_batch_size(parser)
    options = parser.parse_args(arguments)
    settings = detector_settings(options)
    assert settings
    more = options.images, options.precision, options.batch_size, options.category
    posearena.detect(settings, options.source, options.out, *more)
