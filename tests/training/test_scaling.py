import pytest

import posearena
from posearena.training import scaling
from posearena.training.loggers import group_of
from tests.jobs import wandb_sessions


def test_a_comparison_measures_scaling_and_is_one_wandb_group(
    curriculum, datasets, tmp_path, monkeypatch
):
    monkeypatch.setattr(scaling, "TRAINING_MINUTES", 0.02)
    overrides = {"budget.steps": 4}
    comparison = posearena.compare(
        curriculum, tmp_path, datasets, overrides, scaling=[1, 2], wandb=True
    )

    one, two = comparison.models[0].scaling
    assert (one.devices, one.training_efficiency, one.inference_efficiency) == (1, 1, 1)
    assert two.training_efficiency == pytest.approx(two.training / one.training / 2)
    assert two.inference_efficiency == pytest.approx(two.inference / one.inference / 2)
    assert f"{two.training_efficiency:.0%}" in (tmp_path / "report.md").read_text()

    (report,), (model,) = wandb_sessions(tmp_path), wandb_sessions(tmp_path / "curriculum")
    runs = {r.run.display_name: r.run.run_group for r in report + model if r.HasField("run")}
    assert runs == dict.fromkeys(["report", "curriculum"], group_of(tmp_path))
    files = {entry.path for record in report for entry in record.artifact.manifest.contents}
    assert files == {"report.html", "comparison.table.json", "bodies.table.json"}
