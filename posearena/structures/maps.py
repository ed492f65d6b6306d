"""What a bottom-up network gives."""

from typing import Any, NamedTuple


class Maps(NamedTuple):
    """One stack's (B, K, H, W) confidence logits and (B, C, H, W) grouping fields.

    They are tensors, or NumPy arrays from an exported network. One image's have no first axis.
    """

    logits: Any
    fields: Any
