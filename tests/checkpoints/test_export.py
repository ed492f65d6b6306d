"""`export`, and exported files in place of checkpoints. The checkpoint is the oracle."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from importlib import metadata
from itertools import product
from operator import itemgetter
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from torch.nn.functional import adaptive_max_pool2d, interpolate

import posearena
from posearena.checkpoints import exporting
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.exporting import quantising
from posearena.checkpoints.model import Model
from posearena.errors import InputError
from posearena.formats.images import read_image
from posearena.inference.exported.engines import onnx_package
from posearena.networks.gpn import GPNNetwork
from posearena.networks.single_person import SinglePersonNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import COCO, Poses
from tests.pages import run_page

onnx, onnxruntime = onnx_package("onnx"), onnx_package("onnxruntime")

PICTURES = list(np.random.default_rng(0).integers(256, size=(2, 70, 150, 3), dtype=np.uint8))


def untrained(path, name, **arguments):
    """Save a checkpoint with seeded weights."""
    trunk = Trunk("test_resnet", 8, pretrained=False, max_stride=16)
    model = Model(f"posearena.lightning_modules.{name}", arguments)
    planned = Checkpoint(model, trunk, COCO, 96, {}, category="bee")
    torch.manual_seed(0)
    replace(planned, state_dict=planned.module(trained=False).state_dict()).save(path)
    return path


@pytest.fixture(scope="module")
def gpn(cli, compared, tmp_path_factory):
    out = tmp_path_factory.mktemp("exported") / "gpn.onnx"
    done = cli("export", compared / "gpn", "--out", out, fresh=True)
    assert len(done.stderr.splitlines()) == 2 and list(out.parent.iterdir()) == [out]
    return out


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    posearena.export(untrained(folder / "model.ckpt", "TwoStage", size=(32, 64)), folder / "a.onnx")
    return folder / "a.onnx"


def test_a_model_knows_what_its_bodies_are_called(single, tmp_path):
    checkpoint = single.with_name("model.ckpt")
    for model in checkpoint, single:
        assert posearena.load_estimator(model, mirror=True).category == "bee"
    earlier = torch.load(checkpoint)
    del earlier["category"]
    torch.save(earlier, tmp_path / "model.ckpt")
    assert posearena.load_estimator(tmp_path).category == "person"


def rewritten(source, path, change=lambda model: None, **header):
    model = onnx.load(source)
    (entry,) = (each for each in model.metadata_props if each.key == "posearena")
    entry.value = json.dumps(json.loads(entry.value) | header)
    change(model)
    path.write_bytes(model.SerializeToString())
    return path


def test_compare_gives_the_checkpoints_ap_and_no_false_figure(gpn, compared, scenes, tmp_path):
    entries = {"own": compared / "gpn", "exported": gpn}
    overrides = {"trainer.precision": "32-true", "trainer.accelerator": "cpu"}
    posearena.compare(None, tmp_path, scenes, overrides, checkpoints=entries)
    own, exported = json.loads((tmp_path / "report.json").read_text())["models"]
    assert exported["metrics"] == pytest.approx(own["metrics"], abs=0.01, nan_ok=True)
    assert own["metrics"]["ap50"] > 20 and exported["paradigm"] == own["paradigm"]
    weights = Checkpoint.load(compared / "gpn").module().parameters()
    assert own["parameters"] == sum(each.numel() for each in weights)
    costs = exported["costs"]
    assert exported["parameters"] is costs["flops"] is costs["peak_bytes"] is None
    assert f"{posearena.load_estimator(gpn).runtime}" in (tmp_path / "report.md").read_text()


def needed(names):
    """These distributions, and all that they need here."""
    found = {}
    while names:
        own = metadata.distribution(names.pop())
        if found.setdefault(own.name, own) is own:
            wanted = map(Requirement, own.requires or [])
            names += [r.name for r in wanted if not r.marker or r.marker.evaluate({"extra": ""})]
    return found.values()


@pytest.fixture(scope="module")
def small_install(tmp_path_factory):
    """Runs the command line with only the group `predict` installed."""
    root, site = Path(posearena.__path__[0]).parent, tmp_path_factory.mktemp("site")
    group = tomllib.loads((root / "pyproject.toml").read_text())["dependency-groups"]["predict"]
    for each in needed([Requirement(line).name for line in group]):
        for name in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            (site / name).symlink_to(each.locate_file(name))
    (site / "posearena").symlink_to(root / "posearena")

    def run(*arguments, then=""):
        code = f"import sys; from posearena.cli import main; main(); {then}"
        line = [sys.executable, "-S", "-c", code, *map(str, arguments)]
        return subprocess.run(
            line, capture_output=True, text=True, cwd=site.parent, env={"PYTHONPATH": str(site)}
        )

    return run


def test_the_small_install_predicts_and_tracks(small_install, gpn, single, scenes, tmp_path):
    model, out = shutil.copy(gpn, tmp_path), tmp_path / "poses.json"
    done = small_install("predict", model, scenes, "--out", out, "--refiner", single)
    assert done.returncode == 0, done.stderr
    truth = scenes / "annotations/person_keypoints_val.json"
    assert posearena.evaluate(truth, out).metrics["ap50"] > 20
    out, options = out.with_name("tracks.csv"), ["--min-score=0", "--draw", tmp_path / "a.mp4"]
    done = small_install("track", model, scenes / "val", "--out", out, *options)
    assert done.returncode == 0, done.stderr
    assert len(out.read_text().splitlines()) > 11
    done = small_install("predict", single.parent, scenes, "--out", out)
    assert "needs torch" in done.stderr and "Traceback" not in done.stderr


def test_one_picture_loads_neither_numba_nor_scipy(small_install, gpn, scenes, tmp_path):
    picture, out = min(scenes.glob("val/*")), tmp_path / "poses.json"
    done = small_install("predict", gpn, picture, "--out", out, then="print(*sys.modules)")
    assert {"numba", "scipy", "onnxruntime"} & set(done.stdout.split()) == {"onnxruntime"}
    estimator = posearena.load_estimator(gpn, engine="onnxruntime")
    wanted = estimator([read_image(picture)])[0].above(estimator.operating_threshold)
    assert len(wanted)
    assert [each["score"] for each in json.loads(out.read_text())] == pytest.approx(wanted.scores)


def test_a_forked_child_can_go_on_predicting(gpn):
    code = f"""
import os, signal, numpy, posearena
estimator = posearena.load_estimator({str(gpn)!r}, engine="onnxruntime")
estimator(pictures := [numpy.zeros((9, 9, 3), "uint8")])
if not os.fork():
    signal.alarm(20)
    print(len(estimator(pictures)))
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"1"


@pytest.mark.parametrize(("avx_512", "name"), [(True, "OpenVINO"), (False, "ONNX Runtime")])
def test_the_engine_suits_the_cpu(gpn, monkeypatch, avx_512, name):
    def supports(feature):
        return avx_512 and cv2.getHardwareFeatureName(feature) == "AVX512F"

    monkeypatch.setattr(cv2, "checkHardwareSupport", supports)
    assert posearena.load_estimator(gpn, device="cpu").runtime.name == name


def test_openvino_is_loaded_without_its_telemetry(gpn):
    load = f"posearena.load_estimator({str(gpn)!r}, engine='openvino')"
    code = f"import posearena, sys; {load}; print(*sys.modules)"
    environment = os.environ | {"FRESH_PYTHON": "1"}
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert "openvino" in loaded.split() and "telemetry" not in loaded


def test_video_gets_a_flip_test_only_if_that_is_asked(gpn, compared, tmp_path):
    asked = rewritten(gpn, tmp_path / "a.onnx", testing={"mirror": True})
    for model, video, options, mirrored in (
        (gpn, False, {}, True),
        (gpn, True, {}, False),
        (compared / "gpn", True, {}, False),
        (compared / "gpn", True, {"mirror": True}, True),
        (asked, True, {}, True),
    ):
        assert posearena.load_estimator(model, video=video, **options).testing.mirror is mirrored


def test_mask_rcnn_finds_the_same_poses_on_both_engines(compared, scenes, tmp_path):
    posearena.export(compared / "mask-rcnn", out := tmp_path / "a.onnx")
    pictures = [*map(read_image, sorted(scenes.glob("val/*"))[:5]), PICTURES[0]]
    boxes = [np.array([[5, 5, 60, 65, 0.9]])[: n % 2] for n in range(len(pictures))]
    ours = posearena.load_estimator(compared / "mask-rcnn", precision="32")
    for engine, given in product(("onnxruntime", "openvino"), (None, boxes)):
        theirs = posearena.load_estimator(out, engine=engine)
        wanted, found = (each(pictures, given) for each in (ours, theirs))
        assert list(map(len, found)) == list(map(len, wanted))
        wanted, found = map(Poses.concatenate, (wanted, found))
        assert len(wanted) >= 3
        np.testing.assert_allclose(found.scores, wanted.scores, atol=1e-3)
        np.testing.assert_allclose(found.boxes, wanted.boxes, atol=0.01)
        assert np.median(abs(found.joints - wanted.joints)) < 0.01
        assert len(theirs(pictures[:1], boxes[:1])[0]) == 0


def test_int8_keeps_the_ap_or_is_refused(gpn, compared, scenes, tmp_path, monkeypatch, capsys):
    # The file in float32 is at hand, and tracing takes seconds.
    monkeypatch.setattr(exporting, "traced", lambda *_: gpn.read_bytes())
    monkeypatch.setattr(quantising, "SCORED", 40)
    checkpoint, out = compared / "gpn", tmp_path / "a.onnx"
    posearena.export(checkpoint, out, int8=True, data=scenes, max_loss=5)
    assert "in int8: a loss of" in capsys.readouterr().err
    assert out.stat().st_size < 0.6 * gpn.stat().st_size
    scores = []
    for model, engine in (gpn, None), (out, "onnxruntime"), (out, "openvino"):
        posearena.predict(model, scenes, tmp_path / "a.json", engine=engine)
        scores.append(posearena.evaluate(scenes, tmp_path / "a.json").metrics["ap"])
    assert scores[0] > 10 and scores == pytest.approx([scores[0]] * 3, abs=5)

    kept, inputs = out.read_bytes(), quantising._inputs

    def blank(*given):
        return ({"images": each["images"] * 0 + 116} for each in inputs(*given))

    monkeypatch.setattr(quantising, "_inputs", blank)
    with pytest.raises(InputError, match="int8 loses"):
        posearena.export(checkpoint, out, int8=True, data=scenes)
    assert out.read_bytes() == kept
    with pytest.raises(InputError, match="give both"):
        posearena.export(checkpoint, out, int8=True)


def test_views_are_averaged_as_the_checkpoints_are(gpn, compared, scenes):
    pictures, settings = map(read_image, sorted(scenes.glob("val/*"))), {"scales": [0.7, 1, 1.3]}
    pictures = list(pictures)[:4]
    ours, theirs = (
        Poses.concatenate(posearena.load_estimator(model, precision="32", **settings)(pictures))
        for model in (compared / "gpn", gpn)
    )
    assert len(ours) >= len(pictures)
    np.testing.assert_allclose(theirs.scores, ours.scores, atol=1e-4)
    np.testing.assert_allclose(theirs.joints, ours.joints, atol=0.01)


def test_the_graph_runs_as_the_docs_say(gpn, compared, monkeypatch):
    monkeypatch.chdir(gpn.parent)
    session, header = itemgetter("session", "header")(run_page("export"))
    images = np.random.default_rng(1).integers(256, size=(5, 64, 352, 3), dtype=np.uint8)
    logits, fields = session.run(["logits", "fields"], {"images": images})
    assert logits.shape == (5, len(header["skeleton"]["joints"]), 16, 352 // header["stride"])
    assert fields.shape[1] == 2 * len(header["fields"])
    with torch.inference_mode():
        wanted = Checkpoint.load(compared / "gpn").module().network(torch.from_numpy(images))[-1]
    np.testing.assert_allclose(logits, wanted.logits, atol=1e-3)
    np.testing.assert_allclose(fields, wanted.fields, atol=1e-2)
    assert os.fsencode(posearena.__path__[0]) not in gpn.read_bytes()


def test_a_stage_and_a_decoder_are_built_in(tmp_path):
    saved = untrained(tmp_path / "model.ckpt", "TwoHeaded", stacks=2)
    chosen = {"stage": 1, "decoder": "paf", "decoding": {"threshold": 0.01, "max_people": 3}}
    posearena.export(saved, tmp_path / "a.onnx", input_size=64, **chosen)
    theirs = posearena.load_estimator(tmp_path / "a.onnx", device="cpu")
    ours = posearena.load_estimator(saved, 64, "32-true", "cpu", **chosen)
    assert (theirs.decoder, theirs.input_size) == (ours.decoder, 64)
    with torch.inference_mode():
        images = torch.from_numpy(np.stack(PICTURES)[:, :64, :96])
        torch.testing.assert_close(
            tuple(map(torch.from_numpy, theirs.network(images)[0])), tuple(ours.network(images)[0])
        )
    for other in {"stage": 2}, {"decoder": "partition"}:
        with pytest.raises(InputError, match="chosen when it was exported"):
            posearena.load_estimator(tmp_path / "a.onnx", **other)


def test_a_single_person_network_finds_the_same_poses_and_refines(single, gpn):
    boxes = [np.array([[5, 5, 60, 65, 0.9], [80, 10, 140, 60, 0.5]]), np.zeros((0, 5))]
    ours, theirs = (
        posearena.load_estimator(model, precision="32-true", device="cpu")(PICTURES, boxes)
        for model in (single.parent, single)
    )
    assert [len(poses) for poses in theirs] == [2, 0]
    np.testing.assert_allclose(theirs[0].joint_scores, ours[0].joint_scores, rtol=1e-3)
    assert np.median(abs(theirs[0].joints - ours[0].joints)) < 0.01  # Flat maps have near ties.
    assert posearena.load_estimator(gpn, refiner=single).refiner.size == (32, 64)


def test_pyranets_pooling_exports_for_crops_of_one_size(tmp_path, monkeypatch):
    def forward(self, crops):
        maps = crops.permute(0, 3, 1, 2)[:, :1].float().expand(-1, 17, -1, -1)
        for scale in 0.7, 0.36:
            maps = adaptive_max_pool2d(maps, [int(scale * side) for side in maps.shape[2:]])
        return [interpolate(maps, [side // 4 for side in crops.shape[1:3]])]

    monkeypatch.setattr(SinglePersonNetwork, "forward", forward)
    saved = untrained(tmp_path / "model.ckpt", "TwoStage", size=(64, 96))
    posearena.export(saved, tmp_path / "a.onnx")
    crops = torch.from_numpy(np.random.default_rng(2).integers(256, size=(4, 96, 64, 3))).byte()
    network = posearena.load_estimator(tmp_path / "a.onnx", device="cpu").network
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    assert session.get_inputs()[0].shape == ["batch", 96, 64, 3]
    np.testing.assert_array_equal(network(crops.numpy())[0], forward(None, crops)[0])


def test_an_export_that_is_wrong_at_other_sizes_is_not_kept(tmp_path, monkeypatch):
    def forward(self, images):
        maps = images.permute(0, 3, 1, 2)[:, :1, ::4, ::4].float() * (1 + (images.shape[1] > 99))
        return [(maps.expand(-1, 17, -1, -1), maps.expand(-1, 34, -1, -1))]

    monkeypatch.setattr(GPNNetwork, "forward", forward)
    (out := tmp_path / "a.onnx").write_text(earlier := '{"format_version":2}')
    with pytest.raises(InputError, match="the export is off by"):
        posearena.export(untrained(tmp_path / "model.ckpt", "GPN"), out)
    assert out.read_text() == earlier


def test_what_cannot_be_exported_is_refused(gpn, compared, tmp_path, monkeypatch):
    for model, name, message in (
        (untrained(tmp_path / "boxes.ckpt", "FasterRCNN"), "a.onnx", "finds boxes alone"),
        ("vitpose", "a.onnx", "only a checkpoint"),
        (gpn, "a.onnx", "is an exported model"),
        (compared / "gpn", "a.bin", "must end in .onnx"),
    ):
        with pytest.raises(InputError, match=message):
            posearena.export(model, tmp_path / name)
    assert not any(tmp_path.glob("a.*"))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="extra `onnx`"):
        posearena.load_estimator(gpn, engine="onnxruntime")


def _outside(model):
    weights = model.graph.initializer[0]
    weights.data_location = weights.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 5, "skeleton": None}, "later posearena"),
        ({"decoder": "mine.Decoder"}, "metadata is damaged"),
        ({"fields": []}, "not those of the skeleton"),
        ({"decoding": {"threshold": "high"}}, "decoding"),
        ({"stride": 8}, "shapes that it declares"),
        ({"change": lambda model: model.ClearField("metadata_props")}, "not from `posearena"),
        ({"change": lambda model: model.graph.node.pop(0)}, "cannot open"),
        ({"change": lambda model: model.graph.node.add(domain="mine")}, "standard ONNX"),
        ({"change": _outside}, "another file"),
    ],
)
def test_a_changed_file_is_refused_by_name(gpn, tmp_path, changes, message):
    path = rewritten(gpn, tmp_path / "changed.onnx", **changes)
    with pytest.raises(InputError, match=message) as caught:
        posearena.load_estimator(path)(PICTURES)
    assert str(path) in str(caught.value)


def test_a_file_that_is_cut_short_is_refused(gpn, tmp_path):
    (tmp_path / "a.onnx").write_bytes(gpn.read_bytes()[:-1000])
    with pytest.raises(InputError, match=r"a\.onnx: it is damaged"):
        posearena.load_estimator(tmp_path / "a.onnx")
