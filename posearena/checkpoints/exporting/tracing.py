"""A network as an ONNX file in float32, if that gives what the network does."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import asdict
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import torch

from posearena import __version__
from posearena.checkpoints.exporting.graphs import SIDES, OneStack, RCNNParts, Shape
from posearena.checkpoints.exporting.operators import TRANSLATIONS
from posearena.errors import InputError
from posearena.inference import Estimator
from posearena.inference.exported import open_network
from posearena.inference.exported.header import FORMAT_VERSION, HEADER_KEY, Header
from posearena.inference.inputs import SIZE_MULTIPLE
from posearena.inference.two_stage import TwoStageEstimator
from posearena.progress import say

OPSET = 18
# Batch, height and width. Tracing takes a side of 1 for a constant, so no map of the first has one.
TRACED, CHECKED = (2, 256, 384), ((1, 32, 32), (3, 96, 160), (1, 448, 288))
TOLERANCE = 0.005  # Of an output's standard deviation. Rounding stays far below, and a slip not.

Traceable = OneStack | RCNNParts


def traced(estimator: Estimator, header: Header, out: Path) -> bytes:
    """The content of the file `out`, for this estimator's network."""
    network, stage = estimator.network, header.testing.stage
    whole = (RCNNParts(network) if header.search else OneStack(network, stage)).eval()
    try:
        return _checked(whole, header, out, TRACED, CHECKED)
    except InputError:
        if type(estimator) is not TwoStageEstimator:
            raise
        width, height = estimator.size
        say(f"Its layers depend on the size, so it will take only crops of {width}x{height}")
        crops = (1, height, width), (3, height, width)
        return _checked(whole, header, out, (2, height, width), crops)


def with_header(model: Any, header: Header) -> bytes:
    """A `ModelProto` as a file's content."""
    stored = {"format_version": FORMAT_VERSION, "posearena": __version__} | asdict(header)
    model.ClearField("metadata_props")
    model.metadata_props.add(key=HEADER_KEY, value=msgspec.json.encode(stored))
    content: bytes = model.SerializeToString()
    return content


def _checked(
    network: Traceable, header: Header, out: Path, traced: Shape, checked: tuple[Shape, ...]
) -> bytes:
    """The file's content, if it gives what the network does on the `checked` shapes."""
    any_size = any(shape[1:] != traced[1:] for shape in checked)
    content = with_header(_converted(network, header, traced, any_size), header)
    graphs = open_network(content, out, "cpu", "onnxruntime").graphs
    for shape in checked:
        inputs = network.inputs(shape)
        arrays = (each.numpy() for each in inputs)
        outputs = [each for g in graphs for each in g(*islice(arrays, len(g.ends.inputs)))]
        with torch.inference_mode():
            ours = network.comparable(network(*inputs))
        for wanted, found in zip(ours, network.comparable(outputs), strict=True):
            error = abs(found - wanted).max() if found.shape == wanted.shape else math.inf
            if not error <= TOLERANCE * wanted.std() + 1e-4:
                size = "x".join(map(str, inputs[0].shape))
                raise InputError(f"the export is off by {error:.2g} on {size} images")
    return content


def _converted(network: Traceable, header: Header, shape: Shape, any_size: bool) -> Any:
    try:
        with quiet():
            program = torch.onnx.export(
                network,
                network.inputs(shape),
                input_names=[name for ends in header.graphs for name in ends.inputs],
                output_names=[name for ends in header.graphs for name in ends.outputs],
                opset_version=OPSET,
                dynamo=True,
                dynamic_shapes=network.axes(any_size),
                custom_translation_table=TRANSLATIONS,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot export this network: {cause}") from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Tracebacks, with this machine's paths.
    for output in () if header.search else model.graph.output:
        _, stride = header.outputs[output.name]
        for side, name in zip(output.type.tensor_type.shape.dim[2:], SIDES, strict=True):
            if side.dim_param:
                side.dim_param = f"{SIZE_MULTIPLE // stride}*{name}"
    return model


@contextmanager
def quiet() -> Iterator[None]:
    """The exporter warns about its own insides, and prints whole graphs when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(level)
