"""Time the reading of a large YOLO dataset: `python -m bench.yolo_loading [FILES]`.

Its label files go round those of the real validation photographs, and its pictures are hard links
to them. So all are in the file cache, as in a second epoch or a second command.
"""

import argparse
import resource
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness import samples_folder
from posearena.formats import read_split
from posearena.formats.yolo import Yolo


def write(folder: Path, count: int) -> None:
    """A dataset whose training split has so many pictures, each with its label file."""
    Yolo().write_dataset(folder, {"val": read_split(samples_folder() / "coco", "val")})
    description = folder / "data.yaml"
    description.write_text(description.read_text().replace("images/val", "images/train", 1))
    real = [
        (picture, (folder / f"labels/val/{picture.stem}.txt").read_bytes())
        for picture in sorted(folder.glob("images/val/*"))
    ]
    for kind in "images", "labels":
        (folder / kind / "train").mkdir()
    for number, (picture, labels) in enumerate(islice(cycle(real), count)):
        (folder / f"images/train/{number:07}{picture.suffix}").hardlink_to(picture)
        (folder / f"labels/train/{number:07}.txt").write_bytes(labels)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.yolo_loading", description=__doc__)
    parser.add_argument("files", type=int, nargs="?", default=100_000)
    with TemporaryDirectory() as scratch:
        write(Path(scratch), parser.parse_args().files)
        start, processor = time.perf_counter(), time.process_time()
        labels = read_split(scratch, "train")
        seconds, processor = time.perf_counter() - start, time.process_time() - processor
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(
            f"{len(labels):,} pictures, {len(labels.people):,} people: {seconds:.1f} s "
            f"({processor:.1f} s of processor time), {megabytes:,.0f} MB at the peak",
            flush=True,  # Removing the files takes longer than all else.
        )


if __name__ == "__main__":
    main()
