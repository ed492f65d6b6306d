"""Which ways of speeding up its steps a stage takes."""

import shutil
import sysconfig
from pathlib import Path

from lightning import Callback

from posearena.errors import InputError
from posearena.lightning_modules import PoseModule
from posearena.lightning_modules.budget import Budget
from posearena.lightning_modules.compiled import Compiled
from posearena.lightning_modules.graphs import CudaGraphs

# An estimate: a few minutes of compiling are repaid from here on, if steps get a fifth faster.
COMPILED_MINUTES, COMPILED_STEPS = 30, 30_000


def speed_ups(
    module: PoseModule,
    budget: Budget,
    steps_per_epoch: float,
    accelerator: str,
    compile: bool | None = None,
    cuda_graphs: bool | None = None,
) -> list[Callback]:
    """By default they serve this package's own modules on a GPU, which are known to suit them."""
    for name, wish in ("compile", compile), ("cuda_graphs", cuda_graphs):
        if not isinstance(wish, bool | None):
            raise InputError(f"trainer.{name} is true or false, not {wish}")
    suited = accelerator == "cuda" and type(module).__module__.startswith("posearena.")
    if compile is None:
        steps = budget.steps or (budget.epochs or 0) * steps_per_epoch
        long = (budget.minutes or 0) >= COMPILED_MINUTES or steps >= COMPILED_STEPS
        compile = suited and long and _can_compile()
    graphs = suited if cuda_graphs is None else cuda_graphs
    return [Compiled()] * compile + [CudaGraphs()] * graphs


def _can_compile() -> bool:
    """Triton writes a GPU's kernels, and builds their launchers with a C compiler."""
    from torch.utils._triton import has_triton

    headers = Path(sysconfig.get_path("include"), "Python.h")
    return has_triton() and headers.exists() and any(map(shutil.which, ("gcc", "clang")))
