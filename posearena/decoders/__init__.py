"""Compiled decoders: from a network's maps to candidates, and from candidates to poses."""

from posearena.decoders.bottom_up import BottomUpDecoder
from posearena.decoders.paf import PAFDecoder
from posearena.decoders.partition import PartitionDecoder

__all__ = ["BottomUpDecoder", "PAFDecoder", "PartitionDecoder"]
