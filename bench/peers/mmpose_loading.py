"""The training pipelines of MMPose's stock DEKR and top-down configurations."""

from itertools import count, islice
from pathlib import Path

import numpy as np

from bench.clock import timed
from bench.harness import Split
from bench.peers import mmpose_setup as setup


class Loader:
    def __init__(self, top_down: bool, split: Split, scratch: Path) -> None:
        config = setup.stock(setup.TOP_DOWN if top_down else setup.BOTTOM_UP)
        self.dataset = setup.dataset(config, config.train_pipeline, split, scratch)
        self.top_down, rng = top_down, np.random.default_rng(0)
        self.order = (row for _ in count() for row in rng.permutation(len(self.dataset)).tolist())
        np.random.seed(0)  # noqa: NPY002

    def seconds(self, samples: int) -> float:
        """To make so many samples. They are not stacked, which MMPose leaves to its model."""
        return timed(lambda: self._load(samples)).seconds

    def _load(self, samples: int) -> None:
        for row in islice(self.order, samples):
            self.dataset[row]

    def examples(self, samples: int) -> list[tuple]:
        """The fields of so many of `bench.loading.Example`."""
        self.dataset.pipeline.transforms[-1].pack_transformed = self.top_down
        found = []
        for row in islice(self.order, samples):
            sample = self.dataset[row]
            people, maps = sample["data_samples"].gt_instances, sample["data_samples"].gt_fields
            joints = people.transformed_keypoints if self.top_down else people.keypoints
            shape, maps = tuple(sample["inputs"].shape[1:]), maps.heatmaps.numpy()
            # DEKR has one more map, for people's centres.
            found.append((shape, maps[: joints.shape[1]], joints / 4, people.keypoints_visible > 0))
        return found
