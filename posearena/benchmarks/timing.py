"""Latency, stage by stage."""

from collections.abc import Mapping, Sequence

import numpy as np

from posearena.benchmarks.results import Latency
from posearena.inference import Estimator

IMAGES_PER_TURN = 10


def measure_latency(
    estimators: Mapping[str, Estimator], images: Sequence[np.ndarray]
) -> dict[str, Latency]:
    """Time each estimator on one image at a time, after a warm-up on every image.

    Libraries set themselves up anew for each shape, hence the whole pass. Models take turns, so
    that a machine whose speed drifts treats them alike.
    """
    for _ in ("warm-up", "measured"):
        for estimator in estimators.values():
            estimator.seconds.clear()
        for start in range(0, len(images), IMAGES_PER_TURN):
            for estimator in estimators.values():
                for image in images[start : start + IMAGES_PER_TURN]:
                    estimator([image])
    latencies = {}
    for name, estimator in estimators.items():
        stages = {stage: 1000 * spent / len(images) for stage, spent in estimator.seconds.items()}
        latencies[name] = Latency(total=sum(stages.values()), **stages)
    return latencies
