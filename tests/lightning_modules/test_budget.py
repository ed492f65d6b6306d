import time

import lightning
import pytest

from posearena.datamodules import DataSettings, PoseDataModule
from posearena.lightning_modules.budget import Budget, BudgetClock
from tests.builders import paradigm


@pytest.mark.filterwarnings("ignore:.*workers")
def test_the_budget_leaves_out_the_first_step(datasets):
    class SlowStart(lightning.Callback):
        def on_train_batch_start(self, trainer, *_):
            now[0] += 1 if trainer.global_step else 1000

    now, clock = [0.0], BudgetClock(Budget(minutes=0.05), 1)
    data = PoseDataModule.from_folder(datasets["coco"], DataSettings(crop_size=64, batch_size=2))
    plain = {
        "max_epochs": -1,
        "logger": False,
        "enable_checkpointing": False,
        "limit_val_batches": 0,
    }
    trainer = lightning.Trainer(accelerator="cpu", callbacks=[SlowStart(), clock], **plain)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "perf_counter", lambda: now[0])
        trainer.fit(paradigm("gpn"), data)
    assert (trainer.global_step, clock.seconds) == (4, 3)
