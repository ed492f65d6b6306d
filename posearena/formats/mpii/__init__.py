"""MPII Human Pose, whose multi-person protocol scores groups of people."""

from posearena.formats.base import Layout
from posearena.formats.mpii import groups, release
from posearena.formats.mpii.results import WithMpiiResults
from posearena.formats.probe import Probe
from posearena.formats.skeletons import MPII
from posearena.structures import Annotations


class Mpii(WithMpiiResults):
    name = "mpii"
    suffixes = (".mat", ".json")
    layouts = (Layout(name, MPII, release.write_dataset),)

    def recognises(self, probe: Probe) -> bool:
        if probe.suffix == ".mat":
            return bool(probe.variables & {"RELEASE", *groups.VARIABLES})
        return "root" in probe.keys and probe.fit(groups.Outline) is not None

    def read_labels(self, probe: Probe) -> Annotations:
        if "RELEASE" in probe.variables:
            return release.read_release(probe.mat)
        if probe.variables:
            return groups.read_labelled_groups(probe.mat)
        return groups.read_group_list(probe.path)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        return release.find_split(folder.path, split)
