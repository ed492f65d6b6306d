"""Measuring a comparison's entries: `lineup` says who, `models` runs them, `analysis` scores them.

Only `models`, `entrants`, `timing`, `footprint` and `ceiling` need torch. Result files are compared
without.
"""
