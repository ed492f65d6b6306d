"""Who starts a job's ranks: torchrun, SLURM, or the first rank on each node."""

import atexit
import os
import sys
from pathlib import Path
from subprocess import Popen
from typing import TYPE_CHECKING, Any

from posearena.processes import reap, start_child

if TYPE_CHECKING:
    from lightning.fabric.plugins.environments import ClusterEnvironment


def launcher() -> str | None:
    """What has started this process as a rank. Within a one-task SLURM job, nothing has."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return "torchrun"
    several = int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1
    return "slurm" if several and not _task_is_interactive() else None


def _task_is_interactive() -> bool:
    """Whether srun started a shell to type in, so that no other task runs this command."""
    import psutil

    try:
        program, *arguments = psutil.Process(int(os.environ["SLURM_TASK_PID"])).cmdline()
    except (KeyError, ValueError, psutil.Error):
        # Lightning's rule. It comes second, since a real srun inherits the name from salloc.
        return os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive")
    return Path(program).name.endswith("sh") and all(each.startswith("-") for each in arguments)


def cluster() -> "ClusterEnvironment":
    """Lightning's view of the launcher."""
    from lightning.fabric.plugins import environments

    if launcher() == "torchrun":
        return environments.TorchElasticEnvironment()
    if launcher() == "slurm":
        # Its requeueing saves a checkpoint that every later stage would resume from.
        return environments.SLURMEnvironment(auto_requeue=False)
    return environments.LightningEnvironment()


def start_ranks(environment: "ClusterEnvironment", on_node: int) -> dict[int, Popen[Any]]:
    """Run this command again for the node's other ranks, unless they run already. By rank.

    Lightning would start them too, but then answers a failure with a silent SIGKILL, and leaves
    them running if this process dies.
    """
    if environment.creates_processes_externally:
        return {}
    os.environ["MASTER_ADDR"] = environment.main_address
    os.environ["MASTER_PORT"] = str(environment.main_port)
    os.environ["LOCAL_RANK"] = "0"  # From now on Lightning takes them for started.
    first = environment.node_rank() * on_node
    children = {
        first + local: start_child(sys.orig_argv[1:], os.environ | {"LOCAL_RANK": str(local)})
        for local in range(1, on_node)
    }
    atexit.register(reap, children.values())
    return children
