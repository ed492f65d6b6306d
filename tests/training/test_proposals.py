"""A single-person network that trains on a detector's region proposals."""

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from posearena import compare, fit
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.recipes.run import Proposals
from posearena.training import detectors as proposals
from tests.builders import BRIEF, SMALL, people_at

TINY = BRIEF | SMALL | {"trunk.name": "test_resnet"}
SECOND = TINY | {"model.init_args.size": [64, 64], "model.init_args.stacks": 2}


def test_a_proposal_is_kept_for_the_posed_person_whom_it_overlaps_most_and_by_over_half():
    boxes = [[0, 0, 100, 100], [20, 0, 120, 100], [500, 500, 600, 600], [0, 0, 100, 90]]
    people = people_at(np.ones((4, 1, 2)), boxes, crowd=[False, False, False, True])
    best, second, half = [0, 0, 100, 92], [15, 0, 120, 100], [500, 500, 600, 550]
    found, rng = np.array([best, second, half, second, second], float), np.random.default_rng(0)
    kept = proposals.keep_proposals(people, found, Proposals("", per_person=2), rng)
    none = [np.nan] * 4
    np.testing.assert_array_equal(kept, [[best, none], [second] * 2, [none] * 2, [none] * 2])


def test_a_run_makes_its_proposals_once_from_the_detector_beside_it(
    datasets, tmp_path, monkeypatch
):
    def train(folder, **changes):
        return fit("prm-coco", tmp_path / folder, datasets, SECOND | changes, model="prm")

    with pytest.raises(InputError, match=r"no detector.*Train that detector first"):
        train("prm")
    heads = {f"model.init_args.heads.{key}": 8 for key in ("proposals", "box_width")}
    anchors = {"model.init_args.heads.anchor_size": 4}
    fit("prm-coco", tmp_path / "detector", datasets, TINY | heads | anchors, model="detector")
    model = train("prm")
    stored = tmp_path / "prm" / "proposals" / "coco.npy"
    truth = torch.tensor(read_split(datasets["coco"], "train").people.boxes)
    overlaps = box_iou(truth, torch.tensor(np.load(stored)).flatten(0, 1))
    own = overlaps.unflatten(1, (len(truth), -1)).diagonal()
    assert (own > 0.5).sum() > len(truth) and not (own <= 0.5).any()

    weights = [torch.load(path)["state_dict"] for path in (model, train("true", proposals=None))]
    assert not weights[0]["network.output.weight"].equal(weights[1]["network.output.weight"])

    model.rename(model.with_name("stage-other.ckpt"))  # Begun, and not finished.
    monkeypatch.delattr(proposals, "load_detector")
    assert train("prm").exists()
    model.unlink()
    stored.write_bytes(b"")
    with pytest.raises(InputError, match=r"coco\.npy is damaged"):
        train("prm")


def test_only_a_two_stage_model_takes_proposals(datasets, tmp_path):
    with pytest.raises(InputError, match="for a two-stage model"):
        fit("gpn-coco", tmp_path, datasets, TINY | {"proposals.source": "detector"})


def test_a_comparison_finds_a_mistaken_source_before_it_trains(datasets, tmp_path):
    mistake = {"models.prm.proposals.source": "detecter"}
    with pytest.raises(InputError, match="no detecter"):
        compare("prm-coco", tmp_path, datasets, TINY | mistake)
    assert not list(tmp_path.rglob("*.ckpt"))


def test_a_two_stage_model_sends_its_skeletons_to_wandb(datasets, tmp_path):
    settings = SECOND | {"proposals": None}
    fit("prm-coco", tmp_path, datasets, settings, model="prm", wandb=True)
    assert list(tmp_path.glob("wandb/*-run-*/files/media/images/val/skeletons*"))
