"""An exported network in int8: calibrated on some training pictures, and scored on the others."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

from posearena.checkpoints.exporting.tracing import quiet, with_header
from posearena.errors import InputError, naming
from posearena.formats import read_split
from posearena.inference import Estimator
from posearena.inference.annotated import located, predict_rows, true_boxes_for
from posearena.inference.exported import estimator_of, open_network
from posearena.inference.exported.engines import Run, onnx_package
from posearena.inference.exported.header import Header
from posearena.metrics import protocol_named
from posearena.progress import say, with_progress
from posearena.structures import Annotations, Skeleton

MAX_LOSS = 1.0  # Points of AP.
CALIBRATED, SCORED = 32, 200  # The most pictures.
_WEIGHTED = {"Conv", "Gemm"}
_BETWEEN = {"Add", "Concat", "MaxPool", "Relu", "Resize"}


def training_labels(data: Path | str, category: str | None, skeleton: Skeleton) -> Annotations:
    """The pictures of a training split that have poses. Validation stays unseen."""
    labels = located(read_split(data, "train", category), None)
    with naming(data):
        skeleton.require_shared(labels.skeleton)
        if len(rows := np.unique(labels.people.image[labels.people.posed])) < 2:
            raise InputError("--int8 needs at least two labelled training pictures")
    return labels.subset(rows)


def quantised(
    content: bytes, header: Header, out: Path, labels: Annotations, max_loss: float
) -> bytes:
    """From the `content` of a file in float32."""

    def opened(content: bytes) -> Estimator:
        network = open_network(content, out, "cpu", None)
        return estimator_of(network, replace(header.testing, mirror=False, scales=(1,)))

    rows = labels.spread(min(CALIBRATED, max(1, len(labels) // 4)))
    others = labels.subset(np.setdiff1d(np.arange(len(labels)), rows))
    scored = others.subset(others.spread(SCORED))
    model = _in_int8(content, _inputs(opened(content), labels.subset(rows)))
    smaller = with_header(model, replace(header, int8=True))
    before, after = (_score(opened(each), scored) for each in (content, smaller))
    loss, metric = before - after, protocol_named(labels.protocol).metric.upper()
    say(
        f"On {len(scored):,} training pictures, {metric} is "
        f"{before:.1f} in float32 and {after:.1f} in int8: a loss of {loss:z.1f}"
    )
    if not before > min(max_loss, MAX_LOSS):
        raise InputError("it scores too little on these pictures to show what int8 would lose")
    if not loss <= max_loss:
        raise InputError(
            f"int8 loses {loss:.2f} points, and --max-loss is {max_loss:g}, so nothing is written. "
            "Export it without --int8, or accept that loss"
        )
    return smaller


def _score(estimator: Estimator, labels: Annotations) -> float:
    found = predict_rows(estimator, labels, range(len(labels)), true_boxes_for(estimator, labels))
    poses = list(with_progress(found, f"Scoring on {estimator.runtime.name}", len(labels)))
    return protocol_named(labels.protocol).headline_of(labels, poses)


def _inputs(estimator: Estimator, labels: Annotations) -> Iterator[dict[str, np.ndarray]]:
    """What its graphs are given as it predicts, be that pictures, crops or regions."""
    graphs, boxes = estimator.network.graphs, true_boxes_for(estimator, labels)
    given: list[deque[dict[str, np.ndarray]]] = [deque() for _ in graphs]

    def noting(run: Run, notes: deque[Any], inputs: dict[str, np.ndarray]) -> Any:
        notes.append(inputs)
        return run(inputs)

    for graph, notes in zip(graphs, given, strict=True):
        graph.run = partial(noting, graph.run, notes)
    for row in with_progress(range(len(labels)), "Calibrating", len(labels)):
        deque(predict_rows(estimator, labels, [row], boxes), maxlen=0)
        while all(given):  # The file's graphs are calibrated as one.
            yield {name: array for notes in given for name, array in notes.popleft().items()}
        for notes in given:
            notes.clear()


def _in_int8(content: bytes, inputs: Iterator[dict[str, np.ndarray]]) -> Any:
    onnx, library = onnx_package("onnx"), onnx_package("onnxruntime.quantization")
    model = onnx.load_model_from_string(content)
    nodes = _inner_nodes(model.graph)
    with TemporaryDirectory() as folder, quiet():
        library.quantize_static(
            model,
            path := Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(inputs, None)),
            op_types_to_quantize=sorted(_WEIGHTED | _BETWEEN),
            nodes_to_quantize=nodes,
            per_channel=True,
            # A CPU without VNNI sums pairs of products in 16 bits, which 8-bit weights overflow.
            reduce_range=True,
            activation_type=library.QuantType.QUInt8,
            extra_options={"ForceQuantizeNoInputCheck": True},
        )
        return onnx.load(path)


def _inner_nodes(graph: Any) -> list[str]:
    """The weighted layers that feed others, and what joins them.

    The last layers stay in float32, since a rounded map has flat peaks. So does all geometry.
    """
    feeding: set[str] = set()  # Tensors that reach a weighted layer.
    for node in reversed(graph.node):
        if node.op_type in _WEIGHTED or (node.op_type != "Shape" and feeding & {*node.output}):
            feeding.update(node.input)
    rounded, names = set[str](), []
    for node in graph.node:
        sources = node.input if node.op_type in ("Add", "Concat") else node.input[:1]
        joins = node.op_type in _BETWEEN and rounded.issuperset(sources)
        if (joins or node.op_type in _WEIGHTED) and node.output[0] in feeding:
            rounded.add(node.output[0])
            names.append(node.name)
    return names
