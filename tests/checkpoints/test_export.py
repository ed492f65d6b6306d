"""`export`, and exported files in place of checkpoints. The checkpoint is the oracle."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pytest
import torch
from torch.nn.functional import adaptive_max_pool2d, interpolate

import posearena
from posearena.checkpoints.checkpoint import Checkpoint, Model
from posearena.errors import InputError
from posearena.formats.images import read_image
from posearena.inference.exported import require_extra
from posearena.networks.gpn import GPNNetwork
from posearena.networks.single_person import SinglePersonNetwork
from posearena.networks.trunks import Trunk
from posearena.structures import COCO, Poses
from tests.pages import run_page

onnx, onnxruntime = require_extra("onnx"), require_extra("onnxruntime")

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
    assert "ONNX Runtime on cpu, 32-true" in (tmp_path / "report.md").read_text()


def without_torch(*arguments):
    """Run the command line where torch cannot be imported."""
    code = "import sys; sys.modules['torch'] = None; from posearena.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=True)


def test_predict_and_track_take_the_file_alone_and_need_no_torch(gpn, single, scenes, tmp_path):
    model, out = shutil.copy(gpn, tmp_path), tmp_path / "poses.json"
    without_torch("predict", model, scenes, "--out", out, "--refiner", single)
    truth = scenes / "annotations/person_keypoints_val.json"
    assert posearena.evaluate(truth, out).metrics["ap50"] > 20
    without_torch("track", model, scenes / "val", "--out", out.with_stem("tracks"), "--min-score=0")
    assert "track_id" in json.loads(out.with_stem("tracks").read_text())[0]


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
    assert network.session.get_inputs()[0].shape == ["batch", 96, 64, 3]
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
        (compared / "mask-rcnn", "a.onnx", "an R-CNN cannot be exported"),
        ("vitpose", "a.onnx", "only a checkpoint"),
        (gpn, "a.onnx", "is an exported model"),
        (compared / "gpn", "a.bin", "must end in .onnx"),
    ):
        with pytest.raises(InputError, match=message):
            posearena.export(model, tmp_path / name)
    assert not any(tmp_path.iterdir())
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="extra `onnx`"):
        posearena.load_estimator(gpn)


def _outside(model):
    weights = model.graph.initializer[0]
    weights.data_location = weights.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 4, "skeleton": None}, "later posearena"),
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
