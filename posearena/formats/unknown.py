"""Why a path cannot serve as labels or as results, said by what it seems to be."""

from collections.abc import Sequence

from posearena.formats import seeming
from posearena.formats.base import Format
from posearena.formats.probe import Probe
from posearena.gaps import attempt

_MOST_TRIED = 20  # Files of a folder.


def why_not_labels(probe: Probe, formats: Sequence[Format]) -> str:
    if remark := next(filter(None, (format.remark_on(probe) for format in formats)), None):
        return remark
    if probe.path.is_dir():
        files = [each for each in seeming.visible_files(probe.path) if not seeming.is_media(each)]
        for path in files[:_MOST_TRIED]:
            # A malformed file near the top raises here, and is the likelier cause.
            near = path.parent == probe.path and path.suffix == ".json"
            for format in formats:
                file = probe.at(path)
                if (format.recognises(file) if near else attempt(format.recognises, file)) is True:
                    return (
                        f"holds no validation split. {path.relative_to(probe.path)} holds "
                        f"{format.name} labels, and can be given itself"
                    )
    names = ", ".join(sorted(each.name for each in formats if each.reads_labels))
    return (
        f"{probe.description}. It holds no labels in a known format ({names}); docs/datasets.md "
        "lists each layout"
    )
