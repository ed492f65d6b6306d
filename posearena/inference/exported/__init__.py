"""An exported model: one ONNX file that holds its own decoding settings, and runs without torch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from posearena.errors import InputError, naming
from posearena.inference.estimator import Estimator
from posearena.inference.exported.engines import Graph, chosen_engine
from posearena.inference.exported.header import DECODINGS, SUFFIX, Settings, read_model
from posearena.inference.exported.networks import OnnxNetwork, OnnxRCNN
from posearena.inference.testing import Testing
from posearena.inference.wrappers import tested
from posearena.settings import settings_of

_MAX_BYTES = 2**31  # Protocol Buffers' limit.


def is_exported(model: Path | str) -> bool:
    return Path(model).suffix.lower() == SUFFIX and not Path(model).is_dir()


def load_network(path: Path, device: Any, engine: str | None) -> OnnxNetwork:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    with naming(path):
        if path.stat().st_size >= _MAX_BYTES:
            raise InputError("an ONNX file is limited to 2 GiB")
        return open_network(path.read_bytes(), path, device, engine)


def open_network(content: bytes, path: Path, device: Any, engine: str | None) -> OnnxNetwork:
    """The network in the `content` of the file at `path`.

    Args:
        device: A `torch.device` or its name. By default, a GPU if NVIDIA's driver shows one.
    """
    header, contents = read_model(content)
    opened = chosen_engine(engine, device)
    graphs = [Graph(opened, *each, path) for each in zip(contents, header.graphs, strict=True)]
    kind = OnnxRCNN if header.decoder == "mask-rcnn" else OnnxNetwork
    return kind(graphs, header, path, opened.runtime)


def estimator_of(network: OnnxNetwork, testing: Testing) -> Estimator:
    header = network.header
    if testing.stage != header.testing.stage or testing.decoder not in (None, header.decoder):
        raise InputError("its stage and its decoder were chosen when it was exported")
    kind, settings = DECODINGS[header.decoder]
    decoding = settings_of(settings, header.decoding, "decoding")
    own = vars(decoding) if isinstance(decoding, Settings) else {"decoder": decoding}
    estimator: Estimator = kind(network, header.skeleton, header.input_size, "32-true", **own)
    estimator.operate_at(header.min_score)
    estimator.category = header.category
    return tested(estimator, replace(testing, stage=None))
