"""What every scorer returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Scores:
    """The figures of one evaluation. Rates are in percent; counts are whole numbers.

    Attributes:
        protocol: Name of the benchmark protocol that was followed.
        metrics: The figures by each metric's definition. ``metrics["ap"]`` exists
            wherever the protocol has an average precision.
        official: The figures as the benchmark's own tool computes them. Compare these
            with published numbers.
        table: The official figures under the column names that papers use. If `uncapped`, they
            are those of ``metrics``.
        notes: One line for each assumption made, and for each difference between
            ``metrics`` and ``official``.
        joints: The official figures of each joint, as ``joints["ap"]["left_wrist"]``.
        uncapped: The truth has more bodies in a picture than COCO's kit scores, so ``metrics``
            counts every prediction.
        sequences: The `metrics` of each MOTChallenge sequence, if there are several.
    """

    protocol: str
    metrics: dict[str, float]
    official: dict[str, float]
    table: dict[str, float]
    notes: tuple[str, ...] = ()
    joints: dict[str, dict[str, float]] = field(default_factory=dict)
    uncapped: bool = False
    sequences: dict[str, dict[str, float]] = field(default_factory=dict)
