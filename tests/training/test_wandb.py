"""W&B's failures, from a client that is faked in this process, and the real one's tables."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import wandb

import posearena
from posearena.errors import InputError
from posearena.formats import read_split, write_results
from posearena.lightning_modules import GPN
from posearena.training import loggers
from posearena.training.folder import RunFolder
from tests.staging import flawed

BRIEF = {"budget.steps": 4, "data.input_size": 64, "data.crop_size": 64, "data.batch_size": 2}
BRIEF |= {"data.curve_images": 1, "trainer.log_every_n_steps": 1, "save_seconds": 0}
NO_LOGIN = wandb.errors.UsageError("No API key configured. Use `wandb login` to log in.")


@pytest.fixture
def server(monkeypatch):
    """`refusal(id)` is what starting a run raises, and the `broken` calls raise too."""
    state = SimpleNamespace(refusal=lambda _: None, broken=set(), calls=[], ids=[])

    def call(name):
        def made(*_, **__):
            state.calls.append(name)
            if name in state.broken:
                raise BrokenPipeError(f"{name} is broken")

        return made

    def init(id, **_):
        if error := state.refusal(id):
            raise error
        state.ids.append(id)
        calls = {name: call(name) for name in ("log", "log_artifact", "finish")}
        return SimpleNamespace(id=id, config=SimpleNamespace(update=call("update")), **calls)

    monkeypatch.setattr(wandb, "init", init)
    for name in "Image", "Table", "teardown":
        monkeypatch.setattr(wandb, name, call(name))
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "1")
    return state


@pytest.fixture
def fit(datasets, tmp_path, monkeypatch):
    def train(until=None):
        losses = GPN.losses

        def interrupted(module, batch):
            if module.global_step == until:
                raise InputError("interrupted")
            return losses(module, batch)

        with monkeypatch.context() as patch:
            patch.setattr(GPN, "losses", interrupted)
            patch.setattr("posearena.training.folder.choose_threshold", lambda *_: 0.5)
            posearena.fit("demo", tmp_path, datasets["coco"], BRIEF, "gpn", wandb=True)
        return RunFolder(tmp_path).read()

    return train


def test_a_run_finishes_although_every_call_fails_and_says_so_once(server, fit, capsys):
    server.broken = {"log", "Image", "log_artifact", "finish", "update"}
    assert fit().steps == 4
    assert {"log", "Image", "log_artifact", "finish", "teardown"} <= set(server.calls)
    assert capsys.readouterr().err.count("W&B") == 1


def test_a_deleted_run_is_replaced_and_an_outage_keeps_the_id(server, fit, tmp_path, capsys):
    def interrupted_at(step):
        with pytest.raises(InputError, match="interrupted"):
            fit(until=step)
        return RunFolder(tmp_path).read().wandb_id, capsys.readouterr().err.count("W&B failed")

    server.refusal = lambda _: NO_LOGIN
    with pytest.raises(InputError, match="wandb login"):
        fit()
    server.refusal = lambda _: None
    first, _ = interrupted_at(1)
    timeout = wandb.errors.CommError("Run initialization has timed out")
    for outage in timeout, NO_LOGIN:
        server.refusal = lambda _, outage=outage: outage
        assert interrupted_at(2) == (first, 1)
    server.refusal = lambda id: timeout if id == first else None
    record = fit()
    assert record.steps == 4 and server.ids == [first, record.wandb_id] != [first, first]


@pytest.mark.parametrize("fault", ["login", "service", "Table", "log", "log_artifact", "finish"])
def test_the_reports_run_never_fails_a_comparison(server, fault, tmp_path, capsys):
    refusals = {"login": NO_LOGIN, "service": OSError("its service did not start")}
    server.refusal, server.broken = lambda _: refusals.get(fault), {fault}
    loggers.log_comparison(tmp_path, [{"name": "gpn"}], {"oks": np.ones(2)})
    assert capsys.readouterr().err.count("W&B failed") == 1


def test_the_real_client_gets_a_row_for_each_body_and_model(every_format, tmp_path, monkeypatch):
    data, files = every_format / "coco", {name: tmp_path / f"{name}.json" for name in "ab"}
    truth = read_split(data, "val")
    for seed, path in enumerate(files.values()):
        write_results(path, truth, flawed(truth, seed))
    monkeypatch.setattr(loggers, "TABLE_ROWS", 50)
    report = posearena.compare(None, tmp_path / "out", data, results=files, wandb=True)
    wandb.teardown()
    tables = [json.loads(path.read_text()) for path in tmp_path.rglob("bodies*.table.json")]
    rows = [dict(zip(t["columns"], row, strict=True)) for t in tables for row in t["data"]]
    assert len(tables) > 1
    assert sum(row["oks"] is not None for row in rows) == 2 * report.people
    assert {row["model"] for row in rows} == {"a", "b"}
