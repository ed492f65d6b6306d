"""Hugging Face detectors: the real DETR, and a small one that is saved to a folder."""

import sys

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from posearena import InputError
from posearena.checkpoints.detectors import load_detector
from posearena.formats.listed import read_listed_image
from posearena.inference.detectors import DetectorSettings
from posearena.structures.boxes import box_iou

IMAGE = np.random.default_rng(0).integers(0, 256, (90, 130, 3), np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    torch.manual_seed(0)
    trunk = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_features=["stage2"]
    )
    config = transformers.DetrConfig(
        backbone_config=trunk, d_model=32, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=16,
        decoder_ffn_dim=16, num_queries=20, init_std=0.2, id2label={0: "kite", 1: "Person"},
    )  # fmt: skip
    model = transformers.DetrForObjectDetection(config).eval()
    processor = transformers.DetrImageProcessor(size={"shortest_edge": 64, "longest_edge": 96})
    # Untrained queries nearly agree, so centre their logits: then each class wins some.
    logits = model(**processor(IMAGE, return_tensors="pt")).logits
    model.class_labels_classifier.bias.data -= logits[0].mean(0).detach()
    path = tmp_path_factory.mktemp("detr")
    model.save_pretrained(path)
    processor.save_pretrained(path)
    return path


def test_detr_finds_the_people_in_real_photographs(photographs):
    people = photographs.people
    counts = np.bincount(people.image, minlength=len(photographs))
    plain = (people.visibility == 2).sum(axis=1) >= 10  # Most of the body is in view.
    clear = np.bincount(people.image, plain, len(photographs))
    rows = np.flatnonzero((counts >= 2) & (clear == counts))[:2].tolist()
    detector = load_detector(DetectorSettings("hf:facebook/detr-resnet-50", min_score=0.9))
    found = detector([read_listed_image(photographs, row) for row in rows])
    assert len(found) == 2
    for row, boxes in zip(rows, found, strict=True):
        overlaps = box_iou(photographs.people_in(row).boxes[:, None], boxes[:, :4])
        assert overlaps.max(axis=1).min() > 0.7
        assert len(boxes) <= counts[row] + 1


def test_a_folder_gives_the_boxes_of_the_librarys_own_pipeline(folder):
    pipeline = transformers.pipeline("object-detection", str(folder), device="cpu")
    everything = pipeline(Image.fromarray(IMAGE), threshold=0)
    assert {each["label"] for each in everything} == {"kite", "Person"}
    for category in "person", "kite":
        rows = [
            [*np.clip([*each["box"].values()], 0, [130, 90] * 2), each["score"]]
            for each in sorted(everything, key=lambda each: -each["score"])
            if each["label"].lower() == category
        ]
        settings = DetectorSettings(str(folder), min_score=0, category=category)
        (boxes,) = load_detector(settings, device="cpu")([IMAGE])
        expected = np.reshape(rows, (-1, 5))
        assert boxes[:, 4] == pytest.approx(expected[:, 4], abs=1e-5)
        assert boxes[:, :4] == pytest.approx(expected[:, :4], abs=1)  # It gives whole pixels.


def test_a_missing_class_is_named_with_those_that_there_are(folder):
    with pytest.raises(InputError, match="no class named 'dog'; name one of kite, Person"):
        load_detector(DetectorSettings(f"hf:{folder}", category="dog"))


def test_a_folder_without_weights(folder, tmp_path):
    (tmp_path / "config.json").write_bytes((folder / "config.json").read_bytes())
    with pytest.raises(InputError, match=f"cannot load {tmp_path}"):
        load_detector(tmp_path)


def test_without_transformers_the_error_names_the_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="extra `hf`"):
        load_detector(folder)
