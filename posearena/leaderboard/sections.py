"""One ranking on a board's page: its table, those who stand apart, and accuracy against latency."""

from collections.abc import Iterator

from posearena.leaderboard import charts
from posearena.leaderboard.entries import Entry
from posearena.leaderboard.facts import STARVED, TRUE_BOXES
from posearena.leaderboard.identity import digest
from posearena.leaderboard.pages import UNKNOWN, Block, Picture, Pictures, Section, figure
from posearena.leaderboard.ranking import Standing
from posearena.leaderboard.tables import Cell, Link, Table
from posearena.metrics import PROTOCOLS
from posearena.wording import counted

_APART = {
    TRUE_BOXES: "Not ranked: these were given the true boxes, which no detector would match.",
    STARVED: "Not ranked: other work on the machine took a share of these models' training time.",
}
_LEADS = (
    "Lead is over the next in rank, on the same images. It is clear if its interval is above 0, "
    "which allows for luck in training and for the number of pairs."
)


def metric_label(key: str) -> str:
    labels = {protocol.metric: protocol.label for protocol in PROTOCOLS.values()}
    labels |= {key: key.upper() for key in ("mota", "idf1", "hota")}
    return labels.get(key, key)


def ranking(standing: Standing, crowded: bool) -> Section:
    """`crowded`: the board has entries on this truth of which every pose counts."""
    entries = standing.entries
    first = min(entries, key=lambda entry: entry.added.timestamp())
    images = counted(first.truth.images, "generated image" if first.truth.generated else "image")
    text = f"Ranked by {metric_label(standing.by)}, in the {first.protocol} protocol, on {images}."
    title = f"{first.truth.name} ({first.truth.hash[:7]})"
    protocol = PROTOCOLS.get(first.protocol)
    cap = protocol and protocol.uses_joints and protocol.max_poses
    if first.uncapped:
        text += " Every pose counts."
    elif crowded and cap:
        title += f", at most {cap} poses a picture"
        text += " These labels have more. Add an entry again to have all its poses counted."
    elif any(entry.official != entry.metrics for entry in entries):
        text += " The other scores are as the benchmark's own kit computes them."
    machines = list(dict.fromkeys(_hardware(entry) for entry in entries if entry.facts.latency_ms))
    blocks: list[Block] = [text]
    for reason in dict.fromkeys(entry.facts.unranked for entry in entries):
        blocks += [_APART.get(reason, f"Not ranked: {reason}.")] if reason else []
        own = [entry for entry in entries if entry.facts.unranked == reason]
        blocks.append(_table(own, standing.by, several_machines=len(machines) > 1))
    blocks += [f"{e.name} has the same poses as {e.same_as}." for e in entries if e.same_as]
    if any(entry.lead for entry in entries):
        blocks.append(_LEADS)
    if any(entry.resamples is None for entry in entries):
        blocks.append("An entry of an earlier release gets its interval when it is added again.")
    if machines:
        where = f", on {machines[0]}." if len(machines) == 1 else ". Only like hardware compares."
        blocks.append(f"ms is the median latency for one image{where}")
    if plots := list(_plots(standing, machines)):
        blocks.append(Pictures(plots))
    return Section(title, blocks)


def _table(entries: list[Entry], by: str, several_machines: bool) -> Table:
    """Without the columns of which nothing is known."""
    others = {column: None for entry in entries for column in entry.table}
    rows = [_row(entry, by, list(others)) for entry in entries]
    kept = [key for key in rows[0] if key in others or any(row[key] for row in rows)]
    kept = [key for key in kept if key != "Hardware" or several_machines]
    return Table(kept, [[row[key] or UNKNOWN * (key != "Note") for key in kept] for row in rows])


def _row(entry: Entry, by: str, others: list[str]) -> dict[str, Cell | None]:
    facts, span, label = entry.facts, entry.interval, metric_label(by)
    return {
        "Name": Link(entry.name, entry.link) if entry.link else entry.name,
        "Rank": None if facts.unranked else figure(entry.rank),
        label: figure(entry.metrics.get(by)),
        "95% interval": f"{figure(span.low)} to {figure(span.high)}" if span else None,
        "Lead": _lead(entry, by),
        "ms": figure(facts.latency_ms) if facts.latency_ms else None,
        "Hardware": _hardware(entry),
        "Parameters": f"{figure(facts.parameters / 1e6, 2)} M" if facts.parameters else None,
        "Trunk": facts.trunk,
        "Input": str(facts.input_size or ""),
        "Budget": facts.budget,
        "Note": entry.note,
        **{column: figure(entry.table.get(column)) for column in others if column != label},
        "Added": f"{entry.added:%Y-%m-%d}",
        "Results": entry.results[:7],
    }


def _lead(entry: Entry, by: str) -> str | None:
    if (lead := entry.lead) is None or (score := entry.metrics.get(by)) is None:
        return None
    gap = printed_gap(score, score - lead.points.value)
    return f"{gap} {'clear' if lead.clear else 'unclear'}"


def printed_gap(leader: float, rival: float) -> str:
    """The difference that a reader gets from the printed figures."""
    return figure(round(leader, 1) - round(rival, 1))


def _hardware(entry: Entry) -> str:
    return (entry.facts.hardware or "") + ", while it was busy" * entry.facts.busy


def _plots(standing: Standing, machines: list[str]) -> Iterator[Picture]:
    """One for each machine that timed two or more of the ranked entries."""
    label, first = metric_label(standing.by), standing.entries[0]
    for machine in machines:
        timed = [
            (entry, entry.facts.latency_ms, score)
            for entry in standing.entries
            if entry.rank and entry.facts.latency_ms and _hardware(entry) == machine
            if (score := entry.metrics[standing.by]) is not None
        ]
        series = [
            charts.Series(entry.name, place, [ms], [score], *_bounds(entry))
            for place, (entry, ms, score) in enumerate(timed)
        ]
        if len(series) > 1:
            plot = charts.scatter(series, "Milliseconds an image", label)
            file = f"latency-{digest([standing.labels, first.protocol, machine])}.svg"
            yield Picture(f"{label} against latency, on {machine}", file, plot)


def _bounds(entry: Entry) -> list[list[float]]:
    return [[entry.interval.low], [entry.interval.high]] if entry.interval else []
