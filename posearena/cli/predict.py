import argparse

import posearena
from posearena.cli.inference import MODEL, add_model_options, add_output_options, model_options
from posearena.cli.options import yaml_value

_FOR_RANKS = "devices", "num_nodes", "accelerator"


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=MODEL)
    add("source", metavar="INPUT", help="an image, a folder, a video, or an annotation file")
    add_output_options(parser)
    add("--images", metavar="DIR", help="where an annotation file's images are")
    add("--boxes", metavar="FILE", help="person boxes as COCO results, in place of a detector")
    add("--draw", metavar="PATH", help="a folder, picture or video to draw the skeletons into")
    add_model_options(parser, arguments)
    add("--devices", type=yaml_value, default=1, metavar="N", help="on each node")
    add("--trainer.num_nodes", dest="num_nodes", type=int, default=1, metavar="N")
    add("--trainer.accelerator", dest="accelerator", default="auto", metavar="NAME")
    options = parser.parse_args(arguments)
    names = "model", "source", "out", "images", "boxes", "draw", "format", "fps", "category"
    given = {name: getattr(options, name) for name in (*names, *_FOR_RANKS)}
    posearena.predict(**given, **model_options(options))
