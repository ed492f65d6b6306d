"""Does a loader worker grow over an epoch?  python bench/worker_memory.py COCO_DIR [COPIES]

The training labels are repeated, and every row shows one tiny picture so that the epoch is short.
Linux only.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from posearena.datamodules import DataSettings, PoseDataModule, Source
from posearena.formats import read_split
from posearena.formats.images import write_image
from posearena.structures import Images, People


def private_megabytes(pid: int) -> int:
    return (
        int(re.search(r"Private_Dirty: *(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
        >> 10
    )


def main(source: Path, copies: int, scratch: Path) -> None:
    one = read_split(source, "train")
    write_image(scratch / "tiny.bmp", np.zeros((8, 8, 3), np.uint8))
    count = copies * len(one)
    images = Images(np.arange(count), np.full(count, "tiny.bmp"), np.full((count, 2), 8))
    people = [replace(one.people, image=one.people.image + n * len(one)) for n in range(copies)]
    labels = replace(one, images=images, people=People.concatenate(people), root=scratch)
    settings = DataSettings(input_size=64, crop_size=64, batch_size=64, workers=2)
    data = PoseDataModule([Source(labels)], one, settings)
    print(f"{len(labels.people):,} annotations, {data.batches_per_epoch:,} batches")
    batches = iter(data.train_dataloader())
    for number, _ in enumerate(batches, 1):
        if number % (data.batches_per_epoch // 10) == 0:
            print(
                number, [private_megabytes(worker.pid) for worker in batches._workers], flush=True
            )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 317, Path(folder))
