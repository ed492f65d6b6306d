"""`export`: a checkpoint's network as one ONNX file, which is checked before it is kept."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.exporting.quantising import MAX_LOSS, quantised, training_labels
from posearena.checkpoints.exporting.tracing import traced
from posearena.errors import InputError, naming
from posearena.files import write_bytes
from posearena.inference import Estimator, Testing
from posearena.inference.exported.engines import onnx_package
from posearena.inference.exported.header import DECODINGS, EXPORTED, Header, Settings, field_names
from posearena.inference.pretrained import is_pretrained
from posearena.networks.folding import fold
from posearena.networks.rcnn import KeypointRCNN
from posearena.networks.trunks import Pyramid
from posearena.outputs import claim
from posearena.progress import say


def export(
    model: Path | str,
    out: Path | str,
    input_size: int | None = None,
    min_score: float | None = None,
    *,
    int8: bool = False,
    data: Path | str | None = None,
    category: str | None = None,
    max_loss: float = MAX_LOSS,
    **testing: Any,
) -> None:
    """Write a trained network, with its skeleton and its decoder's settings, as an ONNX file.

    Args:
        model: A `model.ckpt`, or its folder.
        min_score: The operating threshold, in place of the checkpoint's.
        int8: Quantise it, for a CPU. That is calibrated and scored on the training split of `data`.
        category: The one kind of body to read there, if it has several.
        max_loss: The points of AP that quantising may cost. Beyond them nothing is written.
        testing: Settings of `Testing`, which become the file's own.
    """
    out = Path(out)
    if int8 != (data is not None):
        raise InputError("--int8 is calibrated on the labelled pictures of --data: give both")
    if not int8 and (category, max_loss) != (None, MAX_LOSS):
        raise InputError("--category and --max-loss go with --int8")
    if not max_loss >= 0:
        raise InputError(f"--max-loss is in points of AP, from 0 up, unlike {max_loss}")
    claim([(out, EXPORTED)], [model])
    if is_pretrained(model):
        raise InputError(f"{model} is a pretrained model, and only a checkpoint can be exported")
    for package in "onnx", "onnxruntime", "onnxscript":
        onnx_package(package)
    saved = Checkpoint.load(Path(model))
    saved = saved.tested(testing | ({} if input_size is None else {"input_size": input_size}))
    labels = None if data is None else training_labels(data, category, saved.skeleton)
    with naming(model):
        module = saved.predictor()
        fold(module.network)
        tested = saved.estimator(module, "32-true")
        tested.operate_at(min_score)
        header = _header(module.estimator(saved.input_size), tested, saved.testing, module.paradigm)
        say(f"Exporting {model}")
        content = traced(tested.core, header, out)
        if labels is not None:
            content = quantised(content, header, out, labels, max_loss)
    write_bytes(out, content)


def _header(plain: Estimator, tested: Estimator, testing: Testing, paradigm: str) -> Header:
    """`plain` is the estimator before `testing` has changed or wrapped its decoder."""
    if not plain.finds_joints:
        raise InputError("it finds boxes alone. Export a model that finds poses, such as TopDown")
    decoder: Any = None
    for name, (kind, settings) in DECODINGS.items():
        if type(plain) is kind and issubclass(settings, Settings):
            decoder = name
            decoding = settings(*(getattr(plain, each.name) for each in fields(settings)))
        elif type(plain) is kind and type(vars(plain)["decoder"]) is settings:
            decoder, decoding = name, vars(plain)["decoder"]
    is_rcnn = type(plain.network) is KeypointRCNN
    if decoder is None or is_rcnn != (decoder == "mask-rcnn"):
        raise InputError("it decodes with code of its own, which an exported file cannot hold")
    return Header(
        paradigm,
        decoder,
        asdict(decoding),
        plain.skeleton,
        plain.input_size,
        Pyramid.strides[0] if is_rcnn else plain.network.stride,
        field_names(decoder, plain.skeleton),
        testing,  # Unlike `tested.testing`, it may leave the flip test open.
        tested.operating_threshold,
        tested.category,
        plain.network.heads.search if is_rcnn else None,
    )
