"""What only a real GPU can show. `make gpu-check` runs these."""

import json

import pytest
import torch

from posearena import fit, load_estimator
from posearena.formats import read_split
from posearena.inference.annotated import predict_rows
from posearena.metrics import score

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpn", {}),
        ("mspaf", {"trainer.gradient_clip_val": 10, "trainer.accumulate_grad_batches": 2}),
        ("mask-rcnn", {}),
        ("gpn", {"trainer.precision": "16-mixed", "trainer.gradient_clip_val": 10}),
        ("gpn", {"trainer.compile": True}),
    ],
    ids=str,
)
def test_a_model_learns_on_the_gpu_and_scores_alike_on_the_cpu(
    scenes, quick_recipe, tmp_path, name, settings
):
    model = fit(quick_recipe, tmp_path, scenes, {"budget.steps": 300} | settings, name)
    assert (
        torch.cuda.get_device_name() in json.loads((tmp_path / "run.json").read_text())["hardware"]
    )
    truth = read_split(scenes, "val")
    on_gpu, on_cpu = (
        score(truth, list(predict_rows(estimator, truth, range(len(truth))))).metrics["ap"]
        for estimator in (load_estimator(model, None, "32", each) for each in ("cuda", "cpu"))
    )
    assert on_gpu > 50 and on_gpu == pytest.approx(on_cpu, abs=1)
