"""COCO keypoint files for any skeleton, and their relatives CrowdPose and OCHuman."""

from posearena.formats.coco.folders import find_split, read_annotations
from posearena.formats.coco.results import (
    read_boxes,
    read_results,
    result_files,
    write_boxes,
    write_results,
)
from posearena.formats.coco.writing import write_annotations

__all__ = [
    "find_split",
    "read_annotations",
    "read_boxes",
    "read_results",
    "result_files",
    "write_annotations",
    "write_boxes",
    "write_results",
]
