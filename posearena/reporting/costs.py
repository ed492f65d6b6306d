"""The sections that say at what cost: speed, training, and whether the terms were equal."""

from dataclasses import astuple

from posearena.benchmarks.results import CORES, STARVED, Bench, Comparison, ModelResult
from posearena.leaderboard.pages import (
    UNKNOWN,
    Block,
    Picture,
    Pictures,
    Section,
    Table,
    figure,
)
from posearena.leaderboard.sections import metric_label
from posearena.reporting.effort import effort
from posearena.reporting.finding import apart_last, entry_label, interval, listed
from posearena.reporting.plots import Plots
from posearena.reporting.scores import MOST_PAIRED, gap_table
from posearena.wording import counted

LATENCIES = [
    "Model",
    "Median",
    "95% interval",
    "Mean",
    "Prepare",
    "Network",
    "Decode",
    "Detect",
    "Refine",
]


def speed(comparison: Comparison) -> Section | str:
    if (bench := comparison.bench) is None:
        return "Speed cannot be measured on result files."
    latencies, others = [], []
    for model in apart_last(comparison.models):
        if (costs := model.costs) is not None:
            name, median = entry_label(model), model.median_ms
            times = (figure(ms, 2) for ms in (*astuple(model.latency_ms), costs.p95_ms))
            latencies.append([name, figure(median.value, 2), interval(median, 2), *times])
            if model.setup and model.setup.untimed:
                latencies[-1][LATENCIES.index("Detect")] = "untimed"
            counts = (costs.peak_bytes, 1e6), (costs.flops, 1e9), (model.parameters, 1e6)
            sizes = [None if count is None else count / unit for count, unit in counts]
            front = {True: "yes", False: "no", None: "unranked"}[model.pareto]
            others.append(
                [name, figure(costs.images_per_second), *map(figure, sizes, (1, 2, 2)), front]
            )
    table = Table([*LATENCIES, "95th percentile"], latencies)
    setups = [model.setup for model in comparison.models if model.setup]
    detects = any(model.latency_ms.detect > 0 for model in comparison.models)
    table = table if detects or any(setup.boxes for setup in setups) else table.without("Detect")
    table = table if any(setup.refiner for setup in setups) else table.without("Refine")
    plot = Plots(comparison).accuracy_against_latency()
    blocks: list[Block] = [
        f"Milliseconds for one image, from pixels in memory to poses, on {bench.hardware}: over "
        f"{counted(bench.images, 'image')}, each at its quickest of three passes. The steps "
        "make up the mean. Mask R-CNN's own detector counts as part of its network.",
        table,
        *_latency_gaps(comparison, bench),
        f"Throughput is in batches of up to {bench.batch_size}. Memory is the peak of all tensors, "
        f"weights included, on the image with the most {comparison.worded('{nouns}')}. A "
        "multiply-add is two FLOPs. A model is on the Pareto front, dashed in the plot, if no "
        "other is clearly faster or more accurate, and no worse in the other way.",
        Table(
            ["Model", "Images/s", "Memory, MB", "GFLOPs", "Parameters, M", "Pareto front"], others
        ),
        Pictures([Picture("Accuracy against latency", "latency.svg", plot)]),
    ]
    if rows := [
        [entry_label(m), *map(figure, (m.score.value, own.score, m.median_ms.value, own.median_ms))]
        for m in apart_last(comparison.models)
        if (own := m.unflipped)
    ]:
        label = metric_label(comparison.metric)
        blocks[-1:-1] = [
            "The flip test also runs the network on the mirrored image. A hollow point in the "
            "plot is without it, as with --no-mirror, and as video usually runs.",
            Table(["Model", label, f"{label}, no flip", "Median ms", "Median ms, no flip"], rows),
        ]
    if uncounted := [m.name for m in comparison.models if m.costs and m.costs.flops is None]:
        text = f"{listed(uncounted)} ran as ONNX, where memory, FLOPs and parameters are "
        blocks.insert(-1, text + "not counted.")
    return Section("Speed", blocks)


def _latency_gaps(comparison: Comparison, bench: Bench) -> list[Block]:
    blocks: list[Block] = []
    if bench.busy:
        blocks.append(
            f"The machine was busy: timing got {bench.cpu_share:.0%} of the processor time that it "
            "asked for. So the times are too high, and a gap must be larger to be clear. The same "
            "command on a quiet machine times the models again, without training them."
        )
    if gaps := comparison.latency_gaps:
        speeds = {m.name: -m.median_ms.value for m in comparison.models if m.pareto is not None}
        text = "The gaps between the medians, in milliseconds, with the faster model first."
        shown = gaps[: len(speeds) - 1] if len(speeds) > MOST_PAIRED else gaps
        blocks += [text, gap_table(shown, speeds)]
    return blocks


def scaling(comparison: Comparison) -> Section | str:
    rows = [
        [
            model.name,
            figure(each.devices),
            figure(each.training),
            f"{each.training_efficiency:.0%}",
            figure(each.inference),
            f"{each.inference_efficiency:.0%}",
        ]
        for model in comparison.models
        for each in model.scaling
    ]
    if not rows:
        return "Throughput on several devices is measured only with --scaling."
    text = (
        "Of all devices together, loading included, at the same overall batch size. Efficiency is "
        "each device's throughput over that in the model's first row. On a CPU a device is a core."
    )
    header = ["Model", "Devices", "Training, crops/s", "Efficiency", "Images/s", "Efficiency"]
    return Section("Scaling", [text, Table(header, rows)])


def training(comparison: Comparison, label: str) -> Section | str:
    """`label` names the figure that the runs were validated by."""
    models = _networks([model for model in comparison.models if model.steps])
    if not models:
        return "Learning curves need the record of a training run."
    plots = Plots(comparison)
    pictures = [
        Picture(
            f"{label} on a sample of the validation images",
            "accuracy.svg",
            plots.curves(models, "ap", label),
        ),
        Picture(
            "Training loss, which is each model's own",
            "loss.svg",
            plots.curves(models, "loss", "Loss"),
        ),
    ]
    text = "Each model is scored with its last weights. The curves are of one plain pass "
    text += "under the dataset's own protocol, and chose nothing."
    helped = [
        f"{m.name} {figure(m.setup.helper_seconds / 60)}"
        for m in comparison.models
        if m.setup and m.setup.helper_seconds
    ]
    if helped:
        text += f" Training their detectors and refiners took more minutes: {', '.join(helped)}."
    return Section("Training", [text, *effort(models), Pictures(pictures)])


def _networks(models: list[ModelResult]) -> list[ModelResult]:
    """The first entry of each trained network, since its variants have the same training."""
    firsts: dict[str, ModelResult] = {}
    for model in models:
        firsts.setdefault(model.setup.model if model.setup else model.name, model)
    return list(firsts.values())


def terms(comparison: Comparison) -> Section:
    models = _networks(comparison.models)
    recorded = [model for model in models if model.steps]
    blocks: list[Block] = []
    if comparison.differences:
        names = [model.name for model in models if model.settings]
        rows = [
            [key, *(_setting(values.get(name, UNKNOWN)) for name in names)]
            for key, values in comparison.differences.items()
        ]
        blocks += [
            "The terms were not equal. These settings differ:",
            Table(["Setting", *names], rows),
        ]
    elif recorded:
        blocks.append(_shared(recorded))
    if unknown := [model.name for model in models if not model.steps]:
        blocks.append(f"The training data and budget of {listed(unknown)} are not known.")
    return Section("Terms", blocks)


def _setting(value: object) -> str:
    return "not set" if value is None else str(value)


def _shared(models: list[ModelResult]) -> str:
    settings = models[0].settings
    start = (
        settings["init"] or f"{'pretrained' if settings['trunk.pretrained'] else 'random'} weights"
    )
    units = "minute", "step", "epoch"
    budget = next(counted(n, unit) for unit in units if (n := settings[f"budget.{unit}s"]))
    trunk = f"trunk ({settings['trunk.name']}, from {start})"
    size = f"input size ({settings['data.input_size']} px)"
    cores = all(CORES in model.settings for model in models) and settings[CORES]
    hardware = settings["hardware"] + (f", with {counted(cores, 'CPU core')}" if cores else "")
    budget = f"budget ({budget} on {hardware})"
    if len(models) == 1:
        return f"{models[0].name} was trained with this {trunk}, {size} and {budget}."
    names = listed([model.name for model in models])
    same = f"{names} had the same {trunk}, data, augmentation, optimiser, {size} and {budget}."
    if starved := [model.name for model in models if model.unranked == STARVED]:
        return f"The terms were not equal: other work slowed {listed(starved)}. Otherwise, {same}"
    return same
