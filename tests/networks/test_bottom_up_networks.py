"""The papers' bottom-up networks, their literal losses, and one network under two decoders."""

import numpy as np
import pytest
import torch

from posearena.inference.annotated import predict_rows
from posearena.lightning_modules import GPN, PAF, TwoHeaded
from posearena.metrics import score
from posearena.networks.trunks import Trunk
from posearena.recipes.reading import load_recipe
from posearena.structures import COCO
from posearena.structures.maps import Maps
from posearena.targets import JointTargets
from tests.builders import IMAGES, NARROW, PAPER, STAR, few_images, grid, random_batch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_all_eight_stacks_are_supervised_and_feed_both_predictions_forward():
    module, stages = GPN(STAR, PAPER, stacks=8), []
    module.network.register_forward_hook(lambda *call: stages.extend(call[2]))
    batch = random_batch(0, crops=2, joints=5, width=64)._replace(images=IMAGES)
    loss = sum(module.losses(batch).values())
    assert len(stages) == 8
    for stack, stage in enumerate(stages[:-1]):
        branches = module.network.confidence[stack], module.network.regression[stack]
        outputs = [branch.output.weight for branch in branches]
        fed = torch.autograd.grad(stages[stack + 1].logits.sum(), outputs, retain_graph=True)
        assert all(gradient.any() for gradient in fed)
        # Offsets go onward before they are scaled, so only a loss of their own reaches these.
        assert torch.autograd.grad(loss, stage.fields, retain_graph=True)[0].any()


def test_the_literal_settings_give_the_papers_loss():
    batch, sigma = random_batch(1, people=40, joints=5), 7 / 2**0.5 / 4
    targets = JointTargets(min_sigma=sigma, max_sigma=sigma)
    literal = {"confidence_loss": "squared", "offset_loss": "squared", "offset_weight": 1}
    module = GPN(STAR, PAPER, targets=targets, **literal)
    found = Maps(torch.randn(3, 5, 16, 24), 9 * torch.randn(3, 10, 16, 24))
    module.network.forward = lambda _: [found]

    pixels, diagonal = grid(batch, 4), np.hypot(64, 96)
    confidences, counts = np.zeros((2, 3, 5, 16, 24))
    offsets = np.zeros((*counts.shape, 2))
    for person, joint in batch.labelled.nonzero().tolist():
        place, joints = (batch.owners[person], joint), batch.joints[person].numpy()
        distances = np.linalg.norm(pixels - joints[joint], axis=-1)
        confidences[place] = np.maximum(confidences[place], np.exp(-(distances**2) / 7**2))
        centroid = joints[batch.labelled[person].numpy()].mean(0)
        offsets[place] += (centroid - pixels) * (distances <= 7)[..., None]
        counts[place] += distances <= 7
    assert counts.max() > 1
    confidences[confidences < np.exp(-(2.5**2) / 2)] = 0
    offsets /= counts.clip(1)[..., None]
    errors = (found.fields.unflatten(1, (5, 2)).movedim(2, -1).numpy() - offsets) / diagonal
    expected = {
        "confidence": ((found.logits.sigmoid().numpy() - confidences) ** 2).sum(),
        "centroid": (errors**2).sum(),
    }
    losses = {name: float(loss) * confidences.sum() for name, loss in module.losses(batch).items()}
    assert losses == pytest.approx(expected, rel=1e-4)


def test_paf_has_the_layers_that_cao_et_al_describe():
    network = PAF(COCO, Trunk("paper", 128, pretrained=False), batch_norm=False).network

    def layout(part):
        layers = [layer for layer in part.modules() if isinstance(layer, torch.nn.Conv2d)]
        return [(layer.kernel_size[0], layer.out_channels) for layer in layers]

    assert [width for _, width in layout(network.trunk)][-3:] == [512, 256, 128]
    assert len(layout(network.trunk)) == 12
    first, later = [(3, 128)] * 3 + [(1, 512), (1, 17)], [(7, 128)] * 5 + [(1, 128), (1, 17)]
    assert list(map(layout, network.confidence)) == [first] + 5 * [later]
    assert not any("running_mean" in key for key in network.affinity.state_dict())


@pytest.mark.parametrize(
    ("paradigm", "settings"), [(TwoHeaded, {}), (PAF, {"stages": 2, "layers": 1})]
)
def test_every_decoder_of_a_new_network_finds_the_people_that_it_overfits(
    scenes, paradigm, settings
):
    (truth, batch), run = few_images(scenes, STAR, count=2), load_recipe("demo", NARROW)["gpn"]
    module = paradigm(STAR, run.trunk, run.optimizer, **settings)
    optimizer = module.optimizer.build(module.network)
    for _ in range(80):
        optimizer.zero_grad()
        sum(module.losses(batch).values()).backward()
        optimizer.step()
    for name in module.groupings:
        module.choose_decoder(name)
        poses = list(predict_rows(module.eval().estimator(96), truth, range(len(truth))))
        assert score(truth, poses).metrics["ap"] > 75
