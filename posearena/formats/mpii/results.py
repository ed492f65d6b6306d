"""MPII's multi-person submission: `pred`, with one `annorect` list for each group.

PASCAL-Person-Part and We Are Family have no result format of their own, and borrow this one.
"""

from collections.abc import Sequence
from pathlib import Path

from posearena.errors import InputError
from posearena.formats import annolist
from posearena.formats.base import Format
from posearena.formats.matfiles import MatFile, mat_kind, write_mat
from posearena.formats.mpii.groups import VARIABLES
from posearena.formats.skeletons import MPII
from posearena.outputs import Output
from posearena.structures import Annotations, Poses


class WithMpiiResults(Format):
    takes_labels_as_results = False
    results_name = "results.mat"

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        """Entries pair with the truth's rows by position, as in the kit."""
        file = MatFile(path)
        frames = file.read(file.choose("pred", *VARIABLES), list[annolist.Frame])
        check_alignment(path, [frame.file for frame in frames], truth)
        records = annolist.read_records(frames, MPII, path).shifted(-1)
        return records.converted(MPII, truth.skeleton).as_results(len(truth))

    def result_files(self, path: Path, truth: Annotations, tracked: bool) -> list[Output]:
        return [(path, mat_kind("MPII results", "pred"))]

    def write_results(self, path: Path, truth: Annotations, poses: Sequence[Poses]) -> None:
        entries = [
            {
                "image": [{"name": file}],
                "annorect": annolist.found_people(found.converted(truth.skeleton, MPII), origin=1),
            }
            for file, found in zip(truth.images.files.tolist(), poses, strict=True)
        ]
        write_mat(path, pred=entries)


def check_alignment(path: Path, files: Sequence[str], truth: Annotations) -> None:
    """Results must have an entry for each row, and for the same picture where both name one."""
    if len(files) != len(truth):
        raise InputError(
            f"{path}: has {len(files):,} entries, but the truth has {len(truth):,}. "
            "To score a validation split, give the dataset's folder as the truth"
        )
    for row, (found, true) in enumerate(zip(files, truth.images.files.tolist(), strict=True)):
        if found and true and Path(found).stem != Path(true).stem:
            raise InputError(f"{path}: entry {row + 1} is for {found}, but the truth's is {true}")
