"""`export`: a checkpoint's network as one ONNX file, which is checked before it is kept."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import asdict, fields
from io import StringIO
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from posearena import __version__
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.errors import InputError, naming
from posearena.files import write_bytes
from posearena.inference import Estimator, exported
from posearena.inference.exported import DECODINGS, CropDecoding, Header
from posearena.inference.inputs import SIZE_MULTIPLE
from posearena.inference.pretrained import is_pretrained
from posearena.inference.two_stage import TwoStageEstimator
from posearena.networks.faster_rcnn import BoxRCNN
from posearena.outputs import claim
from posearena.progress import say

OPSET = 18
# Batch, height and width. Tracing takes a side of 1 for a constant, so no map of the first has one.
TRACED, CHECKED = (2, 256, 384), ((1, 32, 32), (3, 96, 160), (1, 448, 288))
TOLERANCE = 0.005  # Of an output's standard deviation. Rounding stays far below, and a slip not.
_SIDES = "rows", "columns"

Shape = tuple[int, int, int]


def export(
    model: Path | str,
    out: Path | str,
    input_size: int | None = None,
    min_score: float | None = None,
    **testing: Any,
) -> None:
    """Write a trained network, with its skeleton and its decoder's settings, as an ONNX file.

    Args:
        model: A `model.ckpt`, or its folder.
        min_score: The operating threshold, in place of the checkpoint's.
        testing: Settings of `Testing`, which become the file's own.
    """
    out = Path(out)
    claim([(out, exported.EXPORTED)], [model])
    if is_pretrained(model):
        raise InputError(f"{model} is a pretrained model, and only a checkpoint can be exported")
    for package in "onnx", "onnxruntime", "onnxscript":
        exported.require_extra(package)
    saved = Checkpoint.load(Path(model))
    saved = saved.tested(testing | ({} if input_size is None else {"input_size": input_size}))
    with naming(model):
        module = saved.module()
        tested = saved.estimator(module, "32-true")
        tested.operate_at(min_score)
        header = _header(module.estimator(saved.input_size), tested, module.paradigm)
        stack = _OneStack(tested.network, tested.testing.stage).eval()
        say(f"Exporting {model}")
        try:
            content = _checked(stack, header, out, TRACED, CHECKED)
        except InputError:
            if type(tested.core) is not TwoStageEstimator:
                raise
            width, height = tested.core.size
            say(f"Its layers depend on the size, so it will take only crops of {width}x{height}")
            crops = (1, height, width), (3, height, width)
            content = _checked(stack, header, out, (2, height, width), crops)
    write_bytes(out, content)


def _header(plain: Estimator, tested: Estimator, paradigm: str) -> Header:
    """`plain` is the estimator before `testing` has changed or wrapped its decoder."""
    decoding: Any = None
    if isinstance(plain.network, BoxRCNN):
        raise InputError(
            "an R-CNN cannot be exported: its steps depend on the boxes that it finds, which the "
            "exporter cannot follow. Every other paradigm can be"
        )
    decoder: Any = None
    for name, (kind, settings) in DECODINGS.items():
        if type(plain) is kind and issubclass(settings, CropDecoding):
            decoder = name
            decoding = settings(*(getattr(plain, each.name) for each in fields(settings)))
        elif type(plain) is kind and type(vars(plain)["decoder"]) is settings:
            decoder, decoding = name, vars(plain)["decoder"]
    if decoder is None:
        raise InputError("it decodes with code of its own, which an exported file cannot hold")
    return Header(
        paradigm,
        decoder,
        asdict(decoding),
        plain.skeleton,
        plain.input_size,
        plain.network.stride,
        exported.field_names(decoder, plain.skeleton),
        tested.testing,
        tested.operating_threshold,
        tested.category,
    )


class _OneStack(nn.Module):
    """The outputs of one stack, counted from 1. By default, of the last."""

    def __init__(self, network: nn.Module, number: int | None) -> None:
        super().__init__()
        self.network, self.index = network, (number or 0) - 1

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return _several(self.network(images)[self.index])


def _several(outputs: Any) -> tuple[Any, ...]:
    return tuple(outputs) if isinstance(outputs, tuple) else (outputs,)


def _checked(
    network: nn.Module, header: Header, out: Path, traced: Shape, checked: tuple[Shape, ...]
) -> bytes:
    """The file's content, if it gives what the network does on the `checked` shapes."""
    axes: dict[int, Any] = {0: Dim("batch")}
    if any(shape[1:] != traced[1:] for shape in checked):
        axes |= {axis: SIZE_MULTIPLE * Dim(name) for axis, name in enumerate(_SIDES, 1)}
    content = _converted(network, header, _noise(traced), axes)
    theirs = exported.open_network(content, out, "cpu")
    with torch.inference_mode():
        for images in map(_noise, checked):
            (outputs,) = theirs(images.numpy())
            for wanted, found in zip(network(images), _several(outputs), strict=True):
                error = abs(found - wanted.numpy()).max()
                if not error <= TOLERANCE * wanted.std() + 1e-4:
                    shape = "x".join(map(str, images.shape))
                    raise InputError(f"the export is off by {error:.2g} on {shape} images")
    return content


def _converted(network: nn.Module, header: Header, images: Tensor, axes: dict[int, Any]) -> bytes:
    try:
        with _quiet():
            program = torch.onnx.export(
                network,
                (images,),
                input_names=[exported.INPUT],
                output_names=list(header.outputs),
                opset_version=OPSET,
                dynamo=True,
                dynamic_shapes=(axes,),
                custom_translation_table={torch.ops.aten.adaptive_max_pool2d.default: _max_pool},
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot export this network: {cause}") from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Tracebacks, with this machine's paths.
    for output in model.graph.output:
        _, stride = header.outputs[output.name]
        for side, name in zip(output.type.tensor_type.shape.dim[2:], _SIDES, strict=True):
            if side.dim_param:
                side.dim_param = f"{SIZE_MULTIPLE // stride}*{name}"
    stored = {"format_version": exported.FORMAT_VERSION, "posearena": __version__} | asdict(header)
    model.metadata_props.add(key=exported.HEADER_KEY, value=msgspec.json.encode(stored))
    content: bytes = model.SerializeToString()
    return content


def _max_pool(maps: Any, size: Sequence[int]) -> tuple[Any, Any]:
    """PyraNet's adaptive pooling, which ONNX lacks, for maps of a fixed size."""
    onnxscript = exported.require_extra("onnxscript")
    op = onnxscript.opset18
    for axis, side, count in zip((2, 3), list(maps.shape)[2:], size, strict=True):
        edges = np.arange(count + 1)[:, None] * side
        starts, ends = edges[:-1] // count, -(-edges[1:] // count)
        # A narrower window repeats its last cell.
        windows = np.minimum(starts + np.arange((ends - starts).max()), ends - 1)
        first, *others = (
            op.Gather(maps, op.Constant(value_ints=cells), axis=axis)
            for cells in windows.T.tolist()
        )
        maps = op.Max(first, *others)
    return maps, op.Cast(maps, to=int(onnxscript.INT64.dtype))  # For the unused indices.


def _noise(shape: Shape) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype="uint8"))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own insides, and prints whole graphs when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(level)
