from collections import Counter

import numpy as np
import pytest
import torch

import posearena
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.model import Model
from posearena.datamodules.order import ECHO_SPAN, Stream
from posearena.lightning_modules import Optimizer, TwoStage
from posearena.networks.memo import Memo
from posearena.networks.tiles import tiled
from posearena.networks.trunks import Pyramid, Trunk
from posearena.networks.vit import Tokens
from posearena.structures import COCO
from tests.builders import BRIEF, IMAGES, SMALL

SHALLOW = {"depth": 3, "embed_dim": 24, "num_heads": 2}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vit_small_patch14_dinov2.lvd142m", SHALLOW),
        ("vit_small_patch8_224", SHALLOW),
        ("vit_relpos_small_patch16_224", SHALLOW),  # It takes 224 pixels and no others.
        ("swin_tiny_patch4_window7_224", {"depths": [1] * 4, "embed_dim": 24}),
        ("hiera_tiny_224", {"stages": [1] * 4, "embed_dim": 8}),
    ],
)
def test_a_transformer_needs_no_option_to_take_any_size(name, options):
    pyramid = Pyramid(Trunk(name, 8, False, options, max_stride=16 if "vit" in name else 32))
    levels = pyramid(torch.zeros(2, 64, 256, 3, dtype=torch.uint8))
    assert [level.shape for level in levels] == [(2, 8, 64 // s, 256 // s) for s in (4, 8, 16, 32)]


def test_tiles_of_a_local_network_join_without_a_seam():
    def network(images):
        return [torch.nn.functional.avg_pool2d(images, stride) for stride in (4, 16)]

    images = torch.rand(2, 3, 96, 160)
    torch.testing.assert_close(tiled(network, images, 64), network(images))


def test_each_kind_of_layer_gets_its_own_rate():
    def factors(trunk):
        network = TwoStage(COCO, trunk).network
        groups = Optimizer(trunk_rate=0.5).build(network).param_groups
        own = {weights: group["factor"] for group in groups for weights in group["params"]}
        return {name: own[weights] for name, weights in network.named_parameters()}

    vit = factors(Trunk("vit_small_patch16_224", 8, False, SHALLOW))
    parts = "patch_embed.proj", "blocks.0.attn.qkv", "blocks.2.mlp.fc1"
    wanted = [0.05 * 0.8**3, 0.05 * 0.8**2, 0.05]
    assert [vit[f"trunk.body.model.{part}.weight"] for part in parts] == pytest.approx(wanted)
    assert vit["output.weight"] == 1
    resnet = factors(Trunk("resnet10t", 8, False))
    assert [resnet[f"trunk.body.layer{n}.0.conv2.weight"] for n in (3, 4)] == [0.5, 0.1]


@pytest.mark.parametrize("echoes", [2, 5])
def test_an_echoed_crop_comes_that_often_and_is_computed_once(echoes):
    stream = Stream([np.arange(700)], [np.ones(700)], [1], 0, echoes)
    draws = [stream.draw(number) for number in range(echoes * 3 * ECHO_SPAN)]
    counts = Counter(draw.seed[1] for draw in draws)
    assert {counts[n] for n in range(ECHO_SPAN + 1, 2 * ECHO_SPAN)} == {echoes}
    assert len(set(draws)) == len(counts)

    memo, computed = Memo(ECHO_SPAN + 20), []
    for batch in torch.tensor([draw.seed[1] for draw in draws]).split(10):
        found = memo(
            lambda new: (computed.extend(new), new.view(-1, 1, 1, 1) % 999)[1], batch[:, None]
        )
        assert found.flatten().tolist() == (batch % 999).tolist()
    assert len(computed) < 1.02 * len(counts)


def test_a_frozen_vit_sees_only_the_new_crops_of_a_run(datasets, tmp_path, monkeypatch):
    seen, forward = [], Tokens.forward

    def counted(self, images):
        seen.append(len(images) * torch.is_grad_enabled())
        return forward(self, images)

    monkeypatch.setattr(Tokens, "forward", counted)
    own = {"trunk.name": "test_vit", "budget.steps": 6, "model.init_args.size": [64, 64]}
    own |= {
        "data.batch_size": 4,
        "stages": [
            {"name": "a", "datasets": {"coco": 1}, "budget": {"steps": 6}, "frozen": ["trunk.body"]}
        ],
    }
    posearena.fit("best-small", tmp_path, datasets["coco"], BRIEF | SMALL | own, score=False)
    assert seen and sum(seen) == 6 * 2  # Each step has one new person, and their scene.


def test_a_vit_that_was_stored_before_it_had_its_own_neck_keeps_the_old_one(tmp_path):
    trunk = Trunk("test_vit", 8, False, {"dynamic_img_size": True}, neck="fpn")
    model = Model("posearena.lightning_modules.GPN")
    module = Checkpoint(model, trunk, COCO, 64, {}).module(trained=False)
    Checkpoint(model, trunk, COCO, 64, module.state_dict()).save(path := tmp_path / "model.ckpt")
    content = torch.load(path)
    del content["trunk"]["neck"]
    torch.save(content | {"format_version": 3}, path)
    torch.testing.assert_close(Checkpoint.load(path).module()(IMAGES), module(IMAGES))
