"""The AP of poses in memory, by pycocotools."""

from pathlib import Path

from bench.peers.coco_kit import average_precision
from posearena.formats import write_results
from posearena.structures import Annotations, Poses


def ap_of(
    poses: list[Poses], truth: Annotations, labels: Path, scratch: Path, max_people: int = 20
) -> float:
    """`truth` is some of the images of the file `labels`, and `poses` has an entry for each."""
    if not any(map(len, poses)):
        return 0.0
    write_results(scratch / "results.json", truth, poses)
    ids = truth.images.ids.tolist()
    return average_precision(labels, scratch / "results.json", ids, max_people)
