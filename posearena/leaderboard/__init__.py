"""A local leaderboard: a folder of scored entries that a team can keep in git."""

from posearena.leaderboard.board import add, post
from posearena.leaderboard.display import export, listed, page
from posearena.leaderboard.entries import Entry
from posearena.leaderboard.ranking import standings

__all__ = ["Entry", "add", "export", "listed", "page", "post", "standings"]
