"""Drawn pictures and videos. Each carries a mark, so that no photograph is taken for one."""

from pathlib import Path

import numpy as np

from posearena.formats.images import IMAGE_SUFFIXES, write_image
from posearena.formats.video import VIDEO_SUFFIXES, VideoWriter
from posearena.outputs import Kind, marked

MARK = "Drawn by posearena"
DRAWING = Kind("a drawing", IMAGE_SUFFIXES, marked(MARK.encode()))
DRAWN_VIDEO = Kind("a drawn video", VIDEO_SUFFIXES, marked(MARK.encode(), MARK.encode("utf-16-le")))


def drawn_video(path: Path, fps: float) -> VideoWriter:
    return VideoWriter(path, fps, MARK)


def write_drawing(path: Path, rgb: np.ndarray) -> None:
    """The mark follows the picture's data, where an editor that saves it again does not keep it."""
    write_image(path, rgb, MARK.encode())
