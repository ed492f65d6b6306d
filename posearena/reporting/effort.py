"""What each model's training took in time, crops and arithmetic, and which of those was equal."""

from posearena.benchmarks.results import BUSY, ModelResult
from posearena.leaderboard.pages import UNKNOWN, Block, Table, figure
from posearena.reporting.finding import entry_label, listed

EQUAL = 1.05  # Amounts within this factor count as equal.


def effort(models: list[ModelResult]) -> list[Block]:
    """`models` have a record of their training."""
    rows = [
        [
            entry_label(m),
            figure((m.train_seconds or 0) / 60),
            figure(m.steps),
            figure(m.samples),
            figure(m.train_flops and m.train_flops / 1e12, 2),
            f"{m.cpu_share:.0%}" if m.cpu_share else UNKNOWN,
        ]
        for m in models
    ]
    table = Table(["Model", "Minutes", "Steps", "Crops", "TFLOPs", "Processor time"], rows)
    text = "FLOPs are those of the forward and backward passes."
    if shares := [model.cpu_share for model in models if model.cpu_share]:
        text += " Processor time is what a run got, as a share of what it asked for."
        text += " Other work on the machine took the rest." * (min(shares) < BUSY)
    else:
        table = table.without("Processor time")
    return [f"{what_was_equal(models)} {text}".lstrip(), table]


def what_was_equal(models: list[ModelResult]) -> str:
    if len(models) < 2:
        return ""
    measures: dict[str, list[float | None]] = {
        "time": [model.train_seconds for model in models],
        "crops": [model.samples for model in models],
        "FLOPs": [model.train_flops for model in models],
    }
    ratios = {
        name: max(known) / min(known)
        for name, amounts in measures.items()
        if len(known := [amount for amount in amounts if amount]) == len(amounts)
    }
    equal = [name for name, ratio in ratios.items() if ratio <= EQUAL]
    unequal = [f"{name} (up to {r:.1f} times)" for name, r in ratios.items() if r > EQUAL]
    halves = [f"equal in {listed(equal)}"] if equal else []
    halves += [f"unequal in {listed(unequal)}"] if unequal else []
    return f"Training was {', and '.join(halves)}." if halves else ""
