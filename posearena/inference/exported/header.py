"""What an exported file says of itself, and the checks that make it safe to run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from posearena.decoders import PAFDecoder, PartitionDecoder
from posearena.decoders.box_search import BoxSearch
from posearena.decoders.one_stage import OneStageDecoder
from posearena.decoders.paf import field_limbs
from posearena.errors import InputError, require_positive
from posearena.inference.bottom_up import BottomUpEstimator
from posearena.inference.exported.engines import Ends, onnx_package
from posearena.inference.inputs import MAX_INPUT_SIZE
from posearena.inference.one_stage import OneStageEstimator
from posearena.inference.rcnn import RCNNEstimator
from posearena.inference.testing import Testing
from posearena.inference.top_down import TopDownEstimator
from posearena.inference.two_stage import TwoStageEstimator
from posearena.migration import upgraded_export
from posearena.outputs import Kind, marked
from posearena.structures import Skeleton
from posearena.structures.cells import BOX_CHANNELS, CELL_STRIDE

FORMAT_VERSION = 4
SUFFIX = ".onnx"
HEADER_KEY = "posearena"  # Among the file's metadata.
EXPORTED = Kind("an exported model", (SUFFIX,), marked(b'{"format_version":'))
INPUT = "images"


RCNN_GRAPHS = (
    Ends((INPUT,), ("candidates", "pyramid", "layout", "confidences")),
    Ends(("box_pyramid", "box_layout", "proposals", "proposal_images"), ("boxes",)),
    Ends(
        ("keypoint_pyramid", "keypoint_layout", "keypoint_confidences", "regions", "region_images"),
        ("logits",),
    ),
)


@dataclass(frozen=True)
class Settings:
    """Those of an estimator that has no `decoder`, under the names of its attributes."""

    sigma: float
    max_oks: float

    def __post_init__(self) -> None:
        require_positive(sigma=self.sigma, max_oks=self.max_oks)


@dataclass(frozen=True)
class CropDecoding(Settings):
    size: tuple[int, int]
    min_score: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(0 < side <= MAX_INPUT_SIZE for side in self.size):
            raise InputError(f"a crop's sides are from 1 to {MAX_INPUT_SIZE}, unlike {self.size}")


@dataclass(frozen=True)
class TopDownDecoding(CropDecoding):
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
    "mask-rcnn": (RCNNEstimator, Settings),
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
        search: How a Mask R-CNN finds its boxes.
        int8: Whether its convolutions are quantised.
    """

    paradigm: str
    decoder: Literal["partition", "paf", "one-stage", "single-person", "top-down", "mask-rcnn"]
    decoding: dict[str, Any]
    skeleton: Skeleton
    input_size: int
    stride: int
    fields: list[list[str]]
    testing: Testing
    min_score: float | None = None
    category: str = "person"
    search: BoxSearch | None = None
    int8: bool = False

    def __post_init__(self) -> None:
        require_positive(stride=self.stride)
        if self.fields != field_names(self.decoder, self.skeleton):
            raise InputError("the fields are not those of the skeleton")
        if (self.search is None) == (self.decoder == "mask-rcnn"):
            raise InputError("a Mask R-CNN has a `search`, and no other model does")

    @property
    def graphs(self) -> tuple[Ends, ...]:
        """The parts of the file that are run apart, in order."""
        return RCNN_GRAPHS if self.search else (Ends((INPUT,), tuple(self.outputs), True),)

    @property
    def outputs(self) -> dict[str, tuple[int, int]]:
        """A lone graph's outputs, each with its number of channels and its stride."""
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


def read_model(content: bytes) -> tuple[Header, list[bytes]]:
    """The header of a file which is safe to run, and each of its graphs as a file of its own."""
    onnx = onnx_package("onnx")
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
    if len(header.graphs) == 1:
        return header, [content]
    try:
        cut = onnx.utils.Extractor(model).extract_model
        parts = [cut([*ends.inputs], [*ends.outputs]) for ends in header.graphs]
        return header, [each.SerializeToString() for each in parts]
    except ValueError as error:
        raise InputError(f"it lacks a part of Mask R-CNN: {error}") from error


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
