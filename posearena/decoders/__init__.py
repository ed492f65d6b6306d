"""Compiled decoders: from a network's maps to candidates, and from candidates to poses."""
