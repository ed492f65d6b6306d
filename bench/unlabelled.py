"""What `--unlabelled` gains when one training photograph in ten has its labels.

The runs with and without the other photographs go on at once, each on half of the cores, so that a
change in the machine's speed meets both.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.harness import samples_folder
from bench.linked import link, write_linked
from bench.peers.coco_kit import average_precision
from bench.training import effort
from posearena.formats import read_split

ONE_IN = 10


def withhold(coco: Path, out: Path) -> tuple[Path, Path]:
    """A dataset with few training labels, and a folder of the training pictures that it lacks."""
    train, few, rest = read_split(coco, "train"), out / "labelled", out / "unlabelled"
    kept = np.arange(0, len(train), ONE_IN)
    write_linked(few, train.subset(kept), read_split(coco, "val"))
    for row in np.setdiff1d(np.arange(len(train)), kept):
        link(rest / train.path(row).name, train.path(row))
    return few, rest


def main() -> None:
    usage = "python -m bench.unlabelled OUT RECIPE [options of fit]"
    parser = argparse.ArgumentParser(usage=usage, description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("fit", nargs=argparse.REMAINDER)
    options, coco = parser.parse_args(), samples_folder() / "coco"
    few, rest = withhold(coco, options.out)
    arms = {options.out / "without": [], options.out / "with": ["--unlabelled", rest]}
    halves = np.array_split(sorted(os.sched_getaffinity(0)), 2)

    def run_both(arguments: dict[Path, list]) -> None:
        jobs = []
        for own, cores in zip(arguments.values(), halves, strict=True):
            command = [
                "taskset",
                "-c",
                ",".join(map(str, cores)),
                sys.executable,
                "-m",
                "posearena",
            ]
            threads = {"OMP_NUM_THREADS": str(len(cores))}
            jobs.append(subprocess.Popen([*command, *own], env=os.environ | threads))
        if any([job.wait() for job in jobs]):  # noqa: C419 (both are waited for)
            sys.exit("bench: a run failed")

    fit = ["fit", *options.fit, "--data", few, "--no-score", "--data.curve_images", "4"]
    run_both({run: [*fit, "--out", run, *more] for run, more in arms.items()})
    run_both({run: ["predict", run, coco, "--out", run / "poses.json"] for run in arms})
    for run in arms:
        ap = average_precision(coco / "annotations/person_keypoints_val.json", run / "poses.json")
        print(f"{run.name}: {ap:.1f} AP, {effort(run)['samples']:,} crops")


if __name__ == "__main__":
    main()
