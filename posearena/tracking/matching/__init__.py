"""Identities over a fraction of a second: frame to frame, and then by the multicut."""
