"""A local leaderboard: a folder of scored entries that a team can keep in git."""

from posearena.leaderboard.board import Entry, add, post, standings
from posearena.leaderboard.display import export, page

__all__ = ["Entry", "add", "export", "page", "post", "standings"]
