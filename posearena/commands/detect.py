"""`detect`: a person detector's boxes for a dataset's images."""

from pathlib import Path

import numpy as np

from posearena.checkpoints.detectors import load_detector, seeking
from posearena.errors import require_positive
from posearena.formats import read_annotations
from posearena.formats.results import BOXES, write_boxes
from posearena.gaps import fill_gaps, report_losses
from posearena.inference.annotated import images_or_gaps, located
from posearena.inference.detectors import DetectorSettings
from posearena.memory import keep_freed_memory
from posearena.outputs import claim
from posearena.progress import with_progress


def detect(
    settings: DetectorSettings | str | Path,
    source: str | Path,
    out: str | Path,
    images: str | Path | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
    category: str | None = None,
) -> None:
    """Write the people in the images that `source` lists to `out`, as COCO box results.

    Args:
        source: Annotations, or a dataset's folder, which stands for its validation split.
        images: The folder that the annotations' file names are relative to.
        batch_size: The most images in one pass of an R-CNN. By default, what suits the device.
        category: Which of the annotations' categories to find. A detector that has classes keeps
            that one, unless its settings name another.
    """
    if batch_size is not None:
        require_positive(batch_size=batch_size)
    source, out = Path(source), Path(out)
    claim([(out, BOXES)], [source])
    keep_freed_memory()
    table = located(read_annotations(source, category), images)
    with load_detector(seeking(settings, category), precision) as detector:
        if batch_size is not None:
            detector.batch_by(batch_size)
        pictures = images_or_gaps(table, range(len(table)), detector.batching.read_ahead)
        found = list(with_progress(detector.run(pictures), "Detecting", len(table)))
    boxes, lost = fill_gaps(found, np.zeros((0, 5)))
    write_boxes(out, table, boxes)
    report_losses(lost, out)
