"""What labelling tools' exports share: paths from another computer, and bare skeletons."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.files import from_common_folder
from posearena.formats.coco import folders
from posearena.formats.holdout import split_called
from posearena.formats.picture_copies import have_own_files
from posearena.formats.records import listed_images
from posearena.formats.skeletons import BODY_LIMBS, PEOPLE, with_limbs
from posearena.formats.supplement import Supplement
from posearena.structures import Annotations, Images, Skeleton

PIXEL_DECIMALS = 4  # Finer digits come from the rounding of fractions, and not from a labeller.


def is_coco_dataset(folder: Path) -> bool:
    """Whether it has COCO files of its splits, beside which an export is only their source."""
    return all(folders.split_file(folder, split) for split in ("train", "val"))


class Finder:
    """Finds what another computer's paths name, by their longest ending that is in `places`."""

    def __init__(self, places: Iterable[Path]) -> None:
        self._places = list(dict.fromkeys(os.path.abspath(p) for p in places if p.is_dir()))  # noqa: PTH100
        self._folders: dict[str, str] = {}

    def find(self, path: str) -> str | None:
        """The absolute path of the file or folder, if there is one."""
        folder, _, name = path.replace("\\", "/").rstrip("/").rpartition("/")
        known = self._folders.get(folder)
        if known and os.path.exists(found := f"{known}/{name}"):  # noqa: PTH110
            return found
        parts = [*folder.split("/"), name]
        for start in range(len(parts)):
            if start and split_called(parts[start - 1]) and parts[start] == "images":
                continue  # Another split's folder has that name too.
            for place in self._places:
                # An absolute path holds as it is. `pathlib` would take most of the time here.
                ending = "/".join(parts[start:]) if folder else name
                found = os.path.normpath(os.path.join(place, ending))  # noqa: PTH118
                if os.path.exists(found):  # noqa: PTH110
                    self._folders[folder] = found.removesuffix(name)[:-1]
                    return found
        return None


def unshared(found: list[str | None], usual: Iterable[Path]) -> list[str]:
    """Each path that was found, or else the usual one. Two pictures never come to one file."""
    counts = Counter(found)
    pairs = zip(found, usual, strict=True)
    return [path if path and counts[path] == 1 else str(other) for path, other in pairs]


def picture_table(paths: Sequence[str], fallback: Path, **known: np.ndarray) -> tuple[Images, Path]:
    """Rows for pictures at absolute `paths`, and the folder that the rows name them from."""
    files, root = from_common_folder(paths, fallback)
    return listed_images(files, **known), root


def numbered_joints(count: int, notes: list[str]) -> list[str]:
    notes.append(f"The joints have no names; they are numbered joint_1 to joint_{count}.")
    return [f"joint_{n + 1}" for n in range(count)]


def completed(
    skeleton: Skeleton, supplement: Supplement, category: str, notes: list[str]
) -> Skeleton:
    """With the supplement's facts; failing those, a person's limbs between joints of such names."""
    by_name = Skeleton.from_names(skeleton.joints)
    measured = skeleton.sigmas == by_name.sigmas and len(skeleton.guessed_sigmas) < len(skeleton)
    if measured and not supplement.sigmas and not PEOPLE.search(category):
        notes.append(
            "Joints with human names have the OKS sigmas that were measured on people. If "
            f"{category!r} is no person, they are a guess."
        )
    skeleton = supplement.completed(skeleton)
    return skeleton if skeleton.limbs else with_limbs(skeleton, BODY_LIMBS)


def turned_box(box: list[float], pivot: tuple[float, float], degrees: float) -> list[float]:
    """The corners, in pixels, of the upright box around one that is turned clockwise."""
    if not degrees:
        return box
    centre = complex(*pivot)
    corners = np.array([complex(x, y) for x in box[::2] for y in box[1::2]])
    turned = centre + (corners - centre) * np.exp(1j * np.radians(degrees))
    return [turned.real.min(), turned.imag.min(), turned.real.max(), turned.imag.max()]


def relative_paths(labels: Annotations, path: Path) -> list[str]:
    """Each picture's path from the folder of a file of labels, which can name no video's frames."""
    if not all(have_own_files(labels)):
        raise InputError(
            f"{path}: these labels are on frames of a video or a package, which must be saved as "
            "pictures. Leave out the ending, to write a folder"
        )
    pictures = (os.path.relpath(labels.path(row), path.parent) for row in range(len(labels)))
    return [picture.replace(os.sep, "/") for picture in pictures]
