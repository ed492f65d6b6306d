"""The size and the latency of the model from `fit`, measured as in a comparison."""

from dataclasses import replace

import torch

from posearena.benchmarks.results import BUSY
from posearena.benchmarks.timing import Stopwatch
from posearena.checkpoints.opening import Opener, count_parameters
from posearena.inference.annotated import true_boxes_for
from posearena.inference.hardware import describe
from posearena.leaderboard.facts import Facts, weights_hash
from posearena.structures import Annotations
from posearena.training.folder import RunFolder
from posearena.training.load import CpuMeter, sharing_cores


def measure_run(
    folder: RunFolder, truth: Annotations, precision: str, device: torch.device
) -> None:
    """Save them beside its results, unless they are there."""
    if Facts.saved_in(folder.path):
        return
    estimator = Opener(precision, device).model(folder.model, {}).estimator
    parameters = sum(map(count_parameters, estimator.networks))
    facts = replace(Facts.of(folder.path), parameters=parameters)
    # With the true boxes, it lacks the detector that would take most of the time.
    if estimator.finds_joints and true_boxes_for(estimator, truth) is None:
        stopwatch, meter = Stopwatch(truth), CpuMeter()
        with sharing_cores():
            median, busy = stopwatch.median(estimator), (meter.share() or 1) < BUSY
        facts = replace(facts, latency_ms=median, hardware=describe(device), busy=busy)
    replace(facts, weights=weights_hash([folder.model])).save_in(folder.path)
