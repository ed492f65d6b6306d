"""An exported model: one ONNX file that holds its own decoding settings, run on ONNX Runtime."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import cv2
import msgspec
import numpy as np
import psutil

from posearena.decoders import PAFDecoder, PartitionDecoder
from posearena.decoders.one_stage import OneStageDecoder
from posearena.decoders.paf import field_limbs
from posearena.errors import InputError, naming, require_positive
from posearena.inference.bottom_up import BottomUpEstimator
from posearena.inference.estimator import Estimator
from posearena.inference.inputs import MAX_INPUT_SIZE
from posearena.inference.one_stage import OneStageEstimator
from posearena.inference.runtime import Runtime
from posearena.inference.testing import Testing
from posearena.inference.top_down import TopDownEstimator
from posearena.inference.two_stage import TwoStageEstimator
from posearena.inference.wrappers import tested
from posearena.migration import upgraded_export
from posearena.outputs import Kind, marked
from posearena.progress import say
from posearena.settings import settings_of
from posearena.structures import Skeleton
from posearena.structures.cells import BOX_CHANNELS, CELL_STRIDE

FORMAT_VERSION = 3
SUFFIX = ".onnx"
HEADER_KEY = "posearena"  # Among the file's metadata.
EXPORTED = Kind("an exported model", (SUFFIX,), marked(b'{"format_version":'))
INPUT = "images"
RUNTIME = "ONNX Runtime"

_MAX_BYTES = 2**31  # Protocol Buffers' limit.
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@dataclass(frozen=True)
class CropDecoding:
    """The settings of a `TwoStageEstimator`."""

    size: tuple[int, int]
    sigma: float
    min_score: float
    max_oks: float

    def __post_init__(self) -> None:
        require_positive(sigma=self.sigma, max_oks=self.max_oks)
        if not all(0 < side <= MAX_INPUT_SIZE for side in self.size):
            raise InputError(f"a crop's sides are from 1 to {MAX_INPUT_SIZE}, unlike {self.size}")


@dataclass(frozen=True)
class TopDownDecoding(CropDecoding):
    """The settings of a `TopDownEstimator`."""

    threshold: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(threshold=self.threshold)


# By a header's `decoder`: the estimator, and the class of its `decoder` or else of its settings.
DECODINGS: dict[str, tuple[Any, Any]] = {
    "partition": (BottomUpEstimator, PartitionDecoder),
    "paf": (BottomUpEstimator, PAFDecoder),
    "one-stage": (OneStageEstimator, OneStageDecoder),
    "single-person": (TwoStageEstimator, CropDecoding),
    "top-down": (TopDownEstimator, TopDownDecoding),
}


@dataclass(frozen=True)
class Header:
    """All that it takes to turn the graph's outputs into poses.

    Attributes:
        decoding: The fields of the decoder's class in `DECODINGS`.
        stride: The side of a map's cell, in input pixels.
        fields: The joint, or the limb from one joint to another, of each pair of field channels.
        testing: Its `stage` and `decoder` are built into the graph.
        min_score: The operating threshold. Format 1 has none.
        category: What its bodies are called.
    """

    paradigm: str
    decoder: Literal["partition", "paf", "one-stage", "single-person", "top-down"]
    decoding: dict[str, Any]
    skeleton: Skeleton
    input_size: int
    stride: int
    fields: list[list[str]]
    testing: Testing
    min_score: float | None = None
    category: str = "person"

    def __post_init__(self) -> None:
        require_positive(stride=self.stride)
        if self.fields != field_names(self.decoder, self.skeleton):
            raise InputError("the fields are not those of the skeleton")

    @property
    def outputs(self) -> dict[str, tuple[int, int]]:
        """The graph's outputs, each with its number of channels and its stride."""
        outputs = {"logits": (len(self.skeleton), self.stride)}
        if self.decoder in ("partition", "paf"):
            outputs["fields"] = 2 * len(self.fields), self.stride
        if self.decoder in ("one-stage", "top-down"):
            regressed = len(self.skeleton) * (self.decoder == "one-stage")
            outputs["cells"] = BOX_CHANNELS + 3 * regressed, CELL_STRIDE
        return outputs


def field_names(decoder: str, skeleton: Skeleton) -> list[list[str]]:
    if decoder == "paf":
        return [[skeleton.joints[end] for end in limb] for limb in field_limbs(skeleton).tolist()]
    return [[joint] for joint in skeleton.joints if decoder == "partition"]


class OnnxNetwork:
    """Called like the network that it was exported from, with one stack, on NumPy arrays."""

    def __init__(self, session: Any, header: Header, path: Path) -> None:
        self.session, self.header, self.path, self.stride = session, header, path, header.stride
        gpu = session.get_provider_options().get(_CUDA)
        self.runtime = Runtime(RUNTIME, f"cuda:{gpu['device_id']}" if gpu else "cpu", not gpu)

    def __call__(self, images: np.ndarray) -> list[Any]:
        wanted, (count, height, width, _) = self.header.outputs, images.shape
        try:
            outputs = self.session.run(list(wanted), {INPUT: np.ascontiguousarray(images)})
        except Exception as error:  # ONNX Runtime's kinds have no base of their own.
            raise InputError(f"{RUNTIME} cannot run {self.path}: {error}") from error
        # The compiled decoders check no bounds.
        shapes = [((count, n, height // s, width // s), np.float32) for n, s in wanted.values()]
        if [(each.shape, each.dtype) for each in outputs] != shapes:
            raise InputError(f"the outputs of {self.path} do not have the shapes that it declares")
        return outputs if len(outputs) == 1 else [tuple(outputs)]


def is_exported(model: Path | str) -> bool:
    return Path(model).suffix.lower() == SUFFIX and not Path(model).is_dir()


def require_extra(name: str) -> Any:
    """Import a package of the extra `onnx`."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or it reports its use to Microsoft.
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"ONNX needs {name}: install posearena's extra `onnx`") from None


def load_exported(path: Path, testing: Mapping[str, Any], device: Any) -> Estimator:
    """`testing` is laid over the file's own."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    with naming(path):
        if path.stat().st_size >= _MAX_BYTES:
            raise InputError("an ONNX file is limited to 2 GiB")
        return _estimator(open_network(path.read_bytes(), path, device), testing)


def open_network(content: bytes, path: Path, device: Any) -> OnnxNetwork:
    """The network in the `content` of the file at `path`.

    Args:
        device: A `torch.device` or its name. By default, a GPU if NVIDIA's driver shows one.
    """
    kind, _, index = str(device or ("cuda" if _has_gpu() else "cpu")).partition(":")
    header, runtime = _header(content), require_extra("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = _threads()
    # Threads that wait busily would take their cores from the decoder.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4  # Its errors are raised as well.
    providers: list[Any] = [_CPU]
    if kind == "cuda" and _CUDA in runtime.get_available_providers():
        runtime.preload_dlls()  # CUDA's libraries, from the packages that torch also uses.
        # By default it times every algorithm of every convolution, on each new shape.
        settings = {"device_id": int(index or 0), "cudnn_conv_algo_search": "HEURISTIC"}
        providers.insert(0, (_CUDA, settings))
    try:
        session = runtime.InferenceSession(content, options, providers, enable_fallback=False)
    except Exception as error:
        raise InputError(f"{RUNTIME} cannot open it: {error}") from error
    network = OnnxNetwork(session, header, path)
    if kind == "cuda" and network.runtime.on_cpu:
        say(f"{path} runs on the CPU. A GPU needs onnxruntime-gpu in place of onnxruntime.")
    return network


def _has_gpu() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and shutil.which("nvidia-smi") is not None


def _threads() -> int:
    """As many as torch has, or would have."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return int(asked)
    return min(psutil.cpu_count(logical=False) or 1, cv2.getNumberOfCPUs())


def _header(content: bytes) -> Header:
    """That of a file which is safe to run."""
    onnx = require_extra("onnx")
    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:  # It depends on protobuf's build.
        raise InputError("it is damaged, or is not an ONNX file") from error
    if (text := {each.key: each.value for each in model.metadata_props}.get(HEADER_KEY)) is None:
        raise InputError("it has no skeleton or decoder, so it is not from `posearena export`")
    try:
        stored = msgspec.json.decode(text)
        later = stored["format_version"] > FORMAT_VERSION
        header = None if later else msgspec.convert(upgraded_export(stored), Header)
    except (msgspec.DecodeError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"its metadata is damaged: {error}") from error
    if header is None:
        raise InputError("it was written by a later posearena; upgrade to open it")
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and part.data_location == part.EXTERNAL:
            raise InputError("it keeps weights in another file, which an export never does")
        # Some of ONNX Runtime's own operators load the files that they name.
        if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx"):
            raise InputError(f"its operator {part.op_type!r} is not one of standard ONNX")
    return header


def _parts(message: Any) -> Iterator[Any]:
    """A protobuf message, and all within it."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type is None:
            continue
        value = getattr(message, field.name)
        if not hasattr(value, "DESCRIPTOR"):
            for each in value:
                yield from _parts(each)
        elif message.HasField(field.name):
            yield from _parts(value)


def _estimator(network: OnnxNetwork, changes: Mapping[str, Any]) -> Estimator:
    header = network.header
    testing = header.testing.changed(changes)
    if testing.stage != header.testing.stage or testing.decoder not in (None, header.decoder):
        raise InputError("its stage and its decoder were chosen when it was exported")
    kind, settings = DECODINGS[header.decoder]
    decoding = settings_of(settings, header.decoding, "decoding")
    own = vars(decoding) if isinstance(decoding, CropDecoding) else {"decoder": decoding}
    estimator: Estimator = kind(network, header.skeleton, header.input_size, "32-true", **own)
    estimator.operate_at(header.min_score)
    estimator.category = header.category
    return tested(estimator, replace(testing, stage=None))
