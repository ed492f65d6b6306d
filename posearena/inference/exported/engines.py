"""The libraries that run an ONNX graph: ONNX Runtime, and OpenVINO."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import cv2
import numpy as np
import psutil

from posearena.errors import InputError
from posearena.importing import extra
from posearena.inference.runtime import Runtime
from posearena.progress import say

QUICKEST_TO_START = "onnxruntime"
# OpenVINO is faster when it is compiled for one size, but compiling takes as long as ten passes.
# A video has one size, and another for its crops.
FIXED_SIZES = 2
_AVX_512 = 13  # OpenCV's number for that feature.
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

Run = Callable[[dict[str, np.ndarray]], Sequence[np.ndarray]]


class Ends(NamedTuple):
    """The names of a graph's inputs and outputs. With `by_image`, each has a row for each image."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    by_image: bool = False


def onnx_package(name: str) -> Any:
    """Import a package of the extra `onnx`."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or it reports its use to Microsoft.
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"ONNX needs {name}: install posearena's extra `onnx`") from None


class OnnxRuntime:
    """On the CPU, or on the GPU of this number."""

    def __init__(self, gpu: int | None) -> None:
        self.library, self.gpu = onnx_package("onnxruntime"), gpu
        self.runtime = Runtime("ONNX Runtime", "cpu", on_cpu=True)

    def open(self, content: bytes, ends: Ends) -> Run:
        options = self.library.SessionOptions()
        options.intra_op_num_threads = _threads()
        # Threads that wait busily would take their cores from the decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 4  # Its errors are raised as well.
        providers: list[Any] = [_CPU]
        if self.gpu is not None:
            self.library.preload_dlls()  # CUDA's libraries, from the packages that torch also uses.
            # By default it times every algorithm of every convolution, on each new shape.
            settings = {"device_id": self.gpu, "cudnn_conv_algo_search": "HEURISTIC"}
            providers.insert(0, (_CUDA, settings))
        session = self.library.InferenceSession(content, options, providers, enable_fallback=False)
        if _CUDA in session.get_providers():
            self.runtime = Runtime(self.runtime.name, f"cuda:{self.gpu}", on_cpu=False)
        return lambda inputs: session.run(ends.outputs, inputs)


class OpenVino:
    """On the CPU."""

    def __init__(self) -> None:
        self.core, self.runtime = _openvino().Core(), Runtime("OpenVINO", "cpu", on_cpu=True)

    def open(self, content: bytes, ends: Ends) -> Run:
        model, turn, sizes = self.core.read_model(content), Lock(), set[tuple[int, ...]]()

        @cache
        def request(size: tuple[int, ...] | None) -> Any:
            shaped = model.clone()
            if size:
                shaped.reshape([1, *size])
            settings = {
                "INFERENCE_NUM_THREADS": _threads(),
                "INFERENCE_PRECISION_HINT": "f32",  # By default, bfloat16 where that is native.
                "ENABLE_CPU_PINNING": False,  # Two commands would take the same cores.
            }
            return self.core.compile_model(shaped, "CPU", settings).create_infer_request()

        def infer(size: tuple[int, ...] | None, inputs: Any) -> list[np.ndarray]:
            with turn:
                found = request(size).infer(inputs, share_inputs=True)
            return [found[name] for name in ends.outputs]

        def run(inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
            images = inputs[ends.inputs[0]]
            if ends.by_image and len(sizes) < FIXED_SIZES:
                sizes.add(images.shape[1:])
            if images.shape[1:] not in sizes:
                return infer(None, inputs)
            each = (infer(image.shape, image[None]) for image in images)
            return list(map(np.concatenate, zip(*each, strict=True)))

        return run


def _openvino() -> Any:
    """Without its converter, which reports each import to Intel."""
    converter = "openvino.tools.ovc"
    if "openvino" in sys.modules:
        return extra("openvino", "openvino", "this engine")
    sys.modules[converter] = None  # type: ignore[assignment]
    try:
        return extra("openvino", "openvino", "this engine")
    finally:
        del sys.modules[converter]


def require_engine(name: str | None) -> None:
    if name not in (None, "onnxruntime", "openvino"):
        raise InputError(f"the engine is onnxruntime or openvino, not {name}")


def chosen_engine(name: str | None, device: Any) -> OnnxRuntime | OpenVino:
    """By default ONNX Runtime. OpenVINO has been faster only on a CPU with AVX-512."""
    kind, _, index = str(device or ("cuda" if _has_gpu() else "cpu")).partition(":")
    if kind == "cuda" and name != "openvino":
        if _CUDA in onnx_package("onnxruntime").get_available_providers():
            return OnnxRuntime(int(index or 0))
        say("This model runs on the CPU. A GPU needs onnxruntime-gpu in place of onnxruntime.")
    if name == "openvino" or (
        name is None and cv2.checkHardwareSupport(_AVX_512) and find_spec("openvino")
    ):
        return OpenVino()
    return OnnxRuntime(None)


class Graph:
    """From arrays in the order of its inputs to those of its outputs. `path` is for messages."""

    def __init__(
        self, engine: OnnxRuntime | OpenVino, content: bytes, ends: Ends, path: Path
    ) -> None:
        self.ends, self._failure = ends, f"{engine.runtime.name} cannot run {path}"
        try:
            self.run = engine.open(content, ends)
        except Exception as error:  # Their kinds have no base of their own.
            raise InputError(f"{engine.runtime.name} cannot open it: {error}") from error

    def __call__(self, *arrays: np.ndarray) -> Sequence[np.ndarray]:
        inputs = dict(zip(self.ends.inputs, map(np.ascontiguousarray, arrays), strict=True))
        try:
            return self.run(inputs)
        except Exception as error:
            raise InputError(f"{self._failure}: {error}") from error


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
