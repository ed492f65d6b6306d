import pytest
import torch

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.model import Model
from posearena.datamodules import DataSettings, PoseDataModule, Source
from posearena.decoders.paf import field_limbs
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.lightning_modules import GPN, PAF, TwoHeaded, TwoStage
from posearena.networks.trunks import Trunk
from posearena.settings import plain
from posearena.structures import COCO, Skeleton
from posearena.training.transfer import carry_over, start_from
from tests.builders import (
    IMAGES,
    MODELS,
    PAPER,
    PARADIGMS,
    STAR,
    TINY,
    paradigm,
    small_module,
)

WIDER = Skeleton.from_names(["head_top", *COCO.joints[::-1]], [*COCO.limbs, ("head_top", "nose")])


def stacked_gpn(_, skeleton):
    return GPN(skeleton, Trunk("paper", 16), stacks=2)


def outputs_by_name(module):
    joints = module.skeleton.joints
    if module.paradigm == "top-down":
        (found,) = module.eval().network(IMAGES[:1], [torch.tensor([[5.0, 5, 50, 60, 1]])])
        return dict(zip(joints, found.logits[0], strict=True))
    logits, fields = module.eval().network(IMAGES[:1])[-1]
    if module.paradigm == "partition":
        names = [(joint, "offset") for joint in joints]
    else:
        names = [(joints[a], joints[b]) for a, b in field_limbs(module.skeleton)]
    return dict(zip([*joints, *names], [*logits[0], *fields[0].split(2)], strict=True))


@pytest.mark.parametrize(
    ("build", "name"), [*((small_module, name) for name in MODELS), (stacked_gpn, "")]
)
@torch.no_grad()
def test_known_joints_and_limbs_give_the_same_maps_on_a_wider_reordered_skeleton(build, name):
    source, target = build(name, COCO), build(name, WIDER)
    for weights in source.parameters():
        weights += 0.05 * torch.randn_like(weights)
    carry_over(source, target)
    before, after = outputs_by_name(source), outputs_by_name(target)
    assert before.keys() < after.keys()
    for key, maps in before.items():
        torch.testing.assert_close(after[key], maps, atol=1e-3, rtol=1e-3)


def saved(path, name, skeleton=COCO):
    module = paradigm(name, skeleton)
    for weights in module.parameters():
        weights.data += 0.05 * torch.randn_like(weights)
    kind, settings = PARADIGMS[name]
    model = Model(f"posearena.lightning_modules.{kind.__name__}", plain(settings))
    Checkpoint(model, TINY, skeleton, 64, module.state_dict(), category="bee").save(path)
    return module


@pytest.mark.parametrize(
    ("first", "second", "heads"),
    [
        ("gpn", "mspaf", []),
        ("mspaf", "mask-rcnn", []),
        ("faster-rcnn", "mask-rcnn", ["proposer", "boxes"]),
    ],
)
def test_another_paradigm_takes_the_trunk_and_the_heads_that_fit(first, second, heads, tmp_path):
    source, target = saved(tmp_path / "model.ckpt", first), paradigm(second)
    told = start_from(tmp_path, target, TINY)
    for name, part in target.network.named_children():
        origin = source if name in ("trunk", *heads) else paradigm(second)
        torch.testing.assert_close(part.state_dict(), getattr(origin.network, name).state_dict())
    _, kept, fresh = told.splitlines()
    assert "the trunk, test_resnet" in kept and ("heads" in kept) == bool(heads)
    assert "joints nose, left_eye" in fresh and "and 9 more" in fresh


def test_the_joints_that_carry_over_are_named_and_so_are_trunks_that_differ(tmp_path):
    saved(path := tmp_path / "a.ckpt", "mspaf", STAR)
    wider = Skeleton.from_names(["tail", *STAR.joints[:2]], [("tail", "nose")])
    assert start_from(path, paradigm("mspaf", wider), TINY).splitlines() == [
        f"Starting from {path} (MSPAF, for bees).",
        "  Carried over: the trunk, test_resnet (width 16); heads confidence, affinity; "
        "joints nose, left_wrist",
        "  Starting afresh: joints tail",
    ]
    with pytest.raises(InputError, match=r"is test_resnet \(width 16\), .* GPN's own \(width 16"):
        start_from(path, GPN(STAR, PAPER), PAPER)


@pytest.mark.parametrize("name", ["gpn", "mspaf"])
def test_joints_that_a_dataset_never_labels_get_no_gradient_from_it(datasets, name):
    coco, mpii = (read_split(datasets[key], "train") for key in ("coco", "mpii"))
    settings = DataSettings(input_size=96, crop_size=64, batch_size=4)
    data = PoseDataModule([Source(mpii, 1), Source(coco, 1e-9)], coco, settings)
    module = small_module(name, data.skeleton)
    stages = []
    module.network.register_forward_hook(lambda *call: stages.extend(call[2]))
    loss = sum(module.losses(next(iter(data.train_dataloader()))).values())
    (gradient,) = torch.autograd.grad(loss, stages[-1].logits)
    taught = {j for j, g in zip(data.skeleton.joints, gradient.unbind(1), strict=True) if g.any()}
    assert taught == set(mpii.skeleton.joints) < set(data.skeleton.joints)


@pytest.mark.parametrize(
    ("paradigm", "trunk", "settings"),
    [
        (PAF, PAPER, {"stages": 2, "layers": 1, "batch_norm": False}),
        (PAF, TINY, {"stages": 3, "layers": 2}),
        (TwoHeaded, PAPER, {"stacks": 2}),
    ],
)
@torch.no_grad()
def test_new_networks_carry_over_to_a_wider_reordered_skeleton(paradigm, trunk, settings):
    torch.manual_seed(0)
    wider = Skeleton.from_names(["top", *STAR.joints[::-1]], [*STAR.limbs, ("top", "nose")])
    source, target = (paradigm(skeleton, trunk, **settings).eval() for skeleton in (STAR, wider))
    for weights in source.parameters():
        weights += 0.02 * torch.randn_like(weights)
    carry_over(source, target)

    def by_name(module):
        fields = [name for grouping in module.groupings.values() for name in grouping.channels]
        maps = torch.cat(module.network(IMAGES)[-1], dim=1)[0]
        return dict(zip([*module.skeleton.joints, *fields], maps, strict=True))

    before, after = by_name(source), by_name(target)
    for name, maps in before.items():
        torch.testing.assert_close(after[name], maps, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("trunk", [PAPER, TINY])
@torch.no_grad()
def test_stacks_carry_over_to_a_wider_reordered_skeleton(trunk):
    torch.manual_seed(0)
    wider = Skeleton.from_names(["top", *STAR.joints[::-1]])
    source, target = (TwoStage(each, trunk, stacks=2, prm=True).eval() for each in (STAR, wider))
    for weights in source.parameters():
        weights += 0.05 * torch.randn_like(weights)
    carry_over(source, target)
    before, after = (module.network(IMAGES)[-1] for module in (source, target))
    torch.testing.assert_close(after[:, 1:].flip(1), before, atol=1e-4, rtol=1e-4)
