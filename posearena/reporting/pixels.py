"""Errors in pixels: for each joint in a table, and for each body as CSV."""

import numpy as np

from posearena.benchmarks.bodies import Bodies
from posearena.benchmarks.results import Comparison
from posearena.leaderboard.pages import Section, Table, figure
from posearena.leaderboard.tables import csv_text, inert


def pixel_errors(comparison: Comparison, bodies: Bodies) -> Section:
    text = comparison.worded(
        "The distance from each label to that joint of the {noun}'s pose, in the picture's own "
        "pixels. A missed {noun} or an absent joint has none, so compare the shares measured too."
    )
    labelled, names = bodies.true.present, [j.replace("_", " ") for j in bodies.skeleton.joints]
    groups = [("All joints", labelled)] + [
        (name, labelled & (np.arange(len(names)) == joint))
        for joint, name in enumerate(names)
        if labelled[:, joint].any()
    ]
    rows = [
        [name, model, *map(figure, _summary(own.pixels[chosen]))]
        for name, chosen in groups
        for model, own in bodies.models.items()
    ]
    table = Table(["Joint", "Model", "Median", "90th percentile", "RMSE", "Measured, %"], rows, 2)
    return Section("Error in pixels", [text, table])


def _summary(distances: np.ndarray) -> list[float]:
    if not len(known := distances[np.isfinite(distances)]):
        return [np.nan, np.nan, np.nan, 0.0]
    rmse = np.sqrt(np.mean(known**2))
    return [*np.percentile(known, [50, 90]), rmse, 100 * len(known) / len(distances)]


def bodies_csv(bodies: Bodies) -> bytes:
    columns = bodies.columns()
    rows = zip(*map(_cells, columns.values()), strict=True)
    return (csv_text([map(inert, columns)]) + csv_text(rows)).encode()


def _cells(column: np.ndarray) -> list[object]:
    """Each distinct value is spelt once, since there may be millions. NaN is an empty cell."""
    if column.dtype == object:
        safe = {text: inert(text) for text in set(column)}
        return list(map(safe.__getitem__, column))
    known, cells = np.isfinite(column), np.full(len(column), "", object)
    values = column[known]
    values, places = np.unique(
        np.where(abs(values) < 1, values.round(4), values.round(2)), return_inverse=True
    )
    cells[known] = np.array([f"{value:z.12g}" for value in values.tolist()], object)[places]
    return cells.tolist()
