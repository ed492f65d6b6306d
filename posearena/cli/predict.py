import argparse

from posearena.cli.options import yaml_value


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model.ckpt, or the folder that holds it")
    add("source", metavar="INPUT", help="an image, a folder, a video, or an annotation file")
    add("--out", required=True, metavar="FILE", help="COCO results, or the dataset's own format")
    add("--images", metavar="DIR", help="where an annotation file's images are")
    add("--boxes", metavar="FILE", help="person boxes for a top-down model, as COCO results")
    add("--draw", metavar="PATH", help="a folder, picture or video to draw the skeletons into")
    add("--input-size", type=int, metavar="N", help="the longer side; by default, as trained")
    add("--precision", default="auto", metavar="P", help="auto, bf16-mixed, 16-mixed or 32-true")
    add("--devices", type=yaml_value, default=1, metavar="N", help="on each node")
    add("--trainer.num_nodes", dest="num_nodes", type=int, default=1, metavar="N")
    add("--trainer.accelerator", dest="accelerator", default="auto", metavar="NAME")
    options = parser.parse_args(arguments)
    from posearena.prediction import predict

    predict(**vars(options))
