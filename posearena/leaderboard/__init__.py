"""A local leaderboard: a folder of scored entries that a team can keep in git."""

from posearena.importing import on_first_use

# `evaluate` takes its tables from this package, and should not wait for the rest.
_HOMES = {
    "Entry": "entries",
    "add": "board",
    "export": "display",
    "listed": "display",
    "page": "display",
    "post": "board",
    "standings": "ranking",
}
__all__ = list(_HOMES)
__getattr__ = on_first_use(__name__, _HOMES)
