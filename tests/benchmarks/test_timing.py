import numpy as np

from posearena.benchmarks import timing
from posearena.formats import read_split
from posearena.inference.estimator import STEPS


def test_a_slow_model_is_timed_once_and_a_quick_one_keeps_its_best_pass(scenes, monkeypatch):
    stopwatch, calls = timing.Stopwatch(read_split(scenes, "val").subset(np.arange(4))), []

    def steps(milliseconds, boxes, row):
        calls.append(milliseconds)
        is_first = calls.count(milliseconds) <= 4
        stall = 60_000 * (calls.count(10) == 1 and milliseconds == 10)
        return [milliseconds * (1 + is_first) + stall] + [0] * (len(STEPS) - 1)

    monkeypatch.setattr(stopwatch, "_steps", steps)
    monkeypatch.setattr(stopwatch, "_summary", lambda _, boxes, steps: steps.sum(axis=1).tolist())
    timed = stopwatch.measure({"quick": (10, None), "slow": (5000, None)})
    assert timed == {"quick": [10] * 4, "slow": [10_000] * 4}
    assert (calls.count(10), calls.count(5000)) == (12, 4)
