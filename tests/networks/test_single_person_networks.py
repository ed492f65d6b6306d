"""The stacked hourglass and PyraNet as single-person networks."""

import numpy as np
import pytest
import torch

from posearena.datamodules import DataSettings
from posearena.datamodules.crops import Augmentation, Draw
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.inference import Testing
from posearena.inference.annotated import predict_rows
from posearena.inference.wrappers import tested
from posearena.lightning_modules import Optimizer, TwoStage
from posearena.metrics import score
from posearena.networks.pyranet import PyramidResidual
from posearena.networks.trunks import Trunk
from posearena.targets import Batch
from tests.builders import IMAGES, PAPER, STAR, TINY


def test_pyramid_modules_serve_the_stem_and_resolutions_of_16_and_up():
    network, sides = TwoStage(STAR, PAPER, prm=True).network.eval(), []
    for layer in network.modules():
        if isinstance(layer, PyramidResidual):
            layer.register_forward_hook(lambda *call: sides.append(call[2].shape[-1]))
    image = IMAGES[:1].repeat(1, 4, 4, 1)
    (first,), (second,) = network(image), network(image)
    assert set(sides) == {128, 64, 32, 16}
    assert first.shape == (1, 5, 64, 64) and first.equal(second)


@pytest.mark.parametrize("prm", [False, True])
def test_every_stack_learns_a_few_people(scenes, prm):
    torch.manual_seed(0)
    truth = read_split(scenes, "train").subset(np.arange(2)).converted(STAR)
    module = TwoStage(
        STAR, Trunk("paper", 24), Optimizer(0.01, name="adamw"), (64, 64), stacks=2, prm=prm
    )
    crops = module.crops(truth, DataSettings(augmentation=Augmentation((1, 1), 0, 0, False, 0)))
    optimizer = module.optimizer.build(module.network)
    for step in range(60):
        draws = [Draw(0, n % len(crops), (step, n)) for n in range(4)]
        optimizer.zero_grad()
        sum(module.losses(Batch.collate([crops[draw] for draw in draws])).values()).backward()
        optimizer.step()
    assert all(weights.grad is not None for weights in module.parameters())
    estimator = module.eval().estimator(96)
    for stack in 1, 2:
        chosen = tested(estimator, Testing(mirror=False, stage=stack))
        poses = list(predict_rows(chosen, truth, range(2), truth.true_boxes()))
        assert score(truth, poses).metrics["ap"] > 50


def test_pyramid_modules_need_an_hourglass():
    with pytest.raises(InputError, match="needs an hourglass"):
        TwoStage(STAR, TINY, prm=True)
