"""Opening a model of any kind: a checkpoint, an exported file, or a pretrained one by name.

Only a checkpoint needs timm, and an exported file needs no torch. Each takes seconds to import.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from posearena.errors import naming
from posearena.importing import uncollected
from posearena.inference import Estimator, Testing
from posearena.inference.exported import estimator_of, is_exported, load_network
from posearena.inference.exported.engines import require_engine
from posearena.inference.pretrained import is_pretrained, load_pretrained
from posearena.inference.runtime import precision_name
from posearena.inference.wrappers import tested

if TYPE_CHECKING:
    import torch

    from posearena.checkpoints.checkpoint import Checkpoint

_UNFOLDED: WeakKeyDictionary[Any, int] = WeakKeyDictionary()


class Opened(NamedTuple):
    """A model's estimator and paradigm, and any checkpoint and folded module behind them."""

    estimator: Estimator
    paradigm: str
    saved: "Checkpoint | None" = None
    module: Any = None


@dataclass(frozen=True)
class Opener:
    """Opens models in one precision, and on one device: by default, a GPU if there is one.

    Attributes:
        planned: In a dry run, what stands for the paths that training has yet to write. These open
            with random weights.
        engine: What runs an exported model. By default, the fastest on many pictures.
        mirrors: Whether a model gets the flip test if its own settings leave that open.
        whole: A checkpoint's module is its `PoseModule`, which knows its targets.
    """

    precision: str = "auto"
    device: "torch.device | str | None" = None
    planned: Mapping[str, "Checkpoint"] = field(default_factory=dict)
    engine: str | None = None
    mirrors: bool = True
    whole: bool = False

    def __post_init__(self) -> None:
        precision_name(self.precision)  # A misspelling is a mistake, whatever the model.
        require_engine(self.engine)

    @property
    def torch_device(self) -> "torch.device":
        with uncollected():
            import torch

            from posearena.inference.hardware import device_for
        return torch.device(self.device or device_for())

    def model(self, source: Path | str, testing: Mapping[str, Any]) -> Opened:
        """`testing` is laid over the model's own."""
        if planned := self.planned.get(str(source)):
            return self.checkpoint(planned.tested(testing), trained=False)
        if is_pretrained(source):
            estimator = load_pretrained(source, self.precision, self.torch_device)
            with naming(source):
                (settings := estimator.testing.changed(testing)).refuse("decoder")
                return Opened(tested(estimator, settings), "top-down")
        if is_exported(source):
            network = load_network(Path(source), self.device, self.engine)
            with naming(source):
                settings = self._settled(network.header.testing.changed(testing))
                return Opened(estimator_of(network, settings), network.header.paradigm)
        with uncollected():
            from posearena.checkpoints.checkpoint import Checkpoint
        saved = Checkpoint.load(Path(source)).tested(testing)
        with naming(source):
            return self.checkpoint(replace(saved, testing=self._settled(saved.testing)))

    def _settled(self, testing: Testing) -> Testing:
        return testing if self.mirrors else replace(testing, mirror=bool(testing.mirror))

    def checkpoint(self, saved: "Checkpoint", trained: bool = True) -> Opened:
        from posearena.networks.folding import fold

        module = saved.predictor() if trained and not self.whole else saved.module(trained)
        count = count_parameters(module)
        fold(module.network)
        estimator = saved.estimator(module.to(self.torch_device), self.precision)
        _UNFOLDED[estimator.network] = count
        return Opened(estimator, module.paradigm, saved, module)


def count_parameters(network: "torch.nn.Module") -> int:
    """As it was trained: with those of the batch norms that opening it has folded away."""
    return _UNFOLDED.get(network) or sum(weights.numel() for weights in network.parameters())
