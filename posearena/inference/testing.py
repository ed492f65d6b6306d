"""How a trained network is run. None of this changes what it learns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from posearena.errors import InputError, require_positive
from posearena.settings import settings_of

MAX_SCALE = 4


@dataclass(frozen=True)
class Testing:
    """The recipe's key `testing`.

    Args:
        scales: Run at these multiples of the input size, and average the maps.
        mirror: Average with a pass over the mirrored image. By default, if training mirrored too.
        input_size: The longer side that images are scaled to. By default, the one trained for.
        person_height: Where a dataset tells people's size, as MPII does, scale each group to make
            them this many pixels tall, and not to fit the input size.
        stage: Which of the network's stacks or stages to decode, from 1. By default, the last.
        decoder: Which one, such as `paf` or `partition`, if the model has several.
        decoding: Settings of that decoder, in place of the model's own.
        multicut: Group that decoder's candidates by the tracker's multicut.
    """

    __test__ = False  # Not one of pytest's classes.

    scales: tuple[float, ...] = (1.0,)
    mirror: bool | None = None
    input_size: int | None = None
    person_height: float | None = None
    stage: int | None = None
    decoder: str | None = None
    decoding: dict[str, Any] = field(default_factory=dict)
    multicut: bool = False

    def __post_init__(self) -> None:
        if not self.scales or not all(1 / MAX_SCALE <= each <= MAX_SCALE for each in self.scales):
            raise InputError(f"scales are numbers from {1 / MAX_SCALE} to {MAX_SCALE}")
        if self.person_height is not None:
            require_positive(person_height=self.person_height)
        if self.stage is not None and self.stage < 1:
            raise InputError("testing.stage counts from 1")

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """With these plain values laid over it."""
        new = settings_of(type(self), {**vars(self), **changes}, "testing")
        # One decoder's settings mean nothing to another.
        kept = self.decoding if new.decoder == self.decoder else {}
        return replace(new, decoding=kept | changes.get("decoding", {}))

    def refuse(self, *keys: str) -> None:
        """Raise if any of these is set."""
        if unmet := self.unusual().keys() & keys:
            raise InputError(f"testing.{min(unmet)} does not apply to this kind of model")

    def unusual(self) -> dict[str, Any]:
        """The settings that ask for more than one plain pass."""
        plain = vars(Testing())
        return {key: value for key, value in vars(self).items() if value and value != plain[key]}
