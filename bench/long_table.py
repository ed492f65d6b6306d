"""Is a long video's CSV written in flat memory?  python bench/long_table.py [FRAMES]

Each frame has the same two generated poses of 17 joints. Linux only.
"""

import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from posearena.formats.origins import Origin, Place
from posearena.formats.pose_output import PoseOutput, pose_format
from posearena.structures import COCO, Poses


def main(frames: int, path: Path) -> None:
    rng, video = np.random.default_rng(0), Path("clip.mp4")
    shape = 2, len(COCO)
    poses = Poses(
        640 * rng.random((*shape, 2)), rng.random(shape), rng.random(2), None, np.arange(2)
    )
    output = PoseOutput(path, pose_format(path, None), Origin(COCO, video, True, tracked=True))
    start = time.perf_counter()
    with output.writer() as write:
        for number in range(frames):
            write(Place(number, video, (640, 640), number, number / 30), poses)
            if number + 1 in (frames // 100, frames // 10, frames):
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
                print(f"{number + 1:,} frames: {time.perf_counter() - start:.1f} s, peak {peak} MB")
    print(f"{path.stat().st_size / 1e9:.2f} GB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(scratch, "tracks.csv"))
