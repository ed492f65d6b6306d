"""Any tool's poses, put on the truth's pictures and joints."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posearena.errors import InputError
from posearena.formats.records import Records
from posearena.formats.results.paths import UNLISTED
from posearena.formats.results.pictures import UNLABELLED_FRAME, Pictures
from posearena.formats.track_ids import filled
from posearena.progress import say
from posearena.structures import Annotations, Images, Poses, Skeleton
from posearena.wording import counted

_NUMBERED_JOINT = re.compile(r"(joint|kpt?|keypoint|point|node)?_?[0-9]+")


def paired(
    records: Records, images: Images, skeleton: Skeleton | None, truth: Annotations
) -> Sequence[Poses]:
    """A tool's poses for each row of `truth.images`, on the truth's skeleton.

    The tool may have seen more pictures than the labels have, or fewer, but some must be shared.

    Args:
        records: Their `image` is a row of `images`.
        images: The pictures as the tool names them: by `files`, and `frames` of a video. An empty
            file stands for the labels' only video.
        skeleton: The tool's. Without one, its joints must be the truth's, in that order.
    """
    rows = _rows(images, truth)[records.image]
    kept = (rows >= 0) & (rows < len(truth)) & records.present.any(axis=1)
    records = replace(records, image=rows)[kept]
    if (ids := filled(records.track_ids)) is not None:
        records = replace(records, track_ids=ids)
    return on_skeleton(records, skeleton, truth).as_results(len(truth))


def _rows(images: Images, truth: Annotations) -> np.ndarray:
    """(I,) each of the tool's pictures as a row of `Pictures`, or below 0."""
    if np.array_equal(images.names, truth.images.names):  # Even where they are not all distinct.
        return np.arange(len(images))
    pictures, rows = Pictures(truth), np.full(len(images), UNLISTED)
    frames = np.full(len(images), -1) if images.frames is None else images.frames
    # To some tools, a picture is a video of one frame.
    stills = (frames <= 0) & (images.files != "")
    rows[stills] = pictures.named(images.files[stills].tolist())
    if (moving := (frames >= 0) & (rows < 0)).any():
        rows[moving] = pictures.numbered(images.files[moving].tolist(), frames[moving])
    if len(images) and not (rows >= 0).any():
        raise InputError(
            f"it has poses for {_example(images, slice(1))}, which the annotations do not list. "
            f"They have none of its pictures, but such as {pictures.example!r}"
        )
    if (strays := rows == UNLISTED).any():
        say(
            counted(
                strays.sum(), "picture", "of the results is|are not labelled, and is|are left out"
            )
            + f": {_example(images, strays)} is one"
        )
    unseen = np.setdiff1d(truth.people.image[truth.people.posed], rows)
    # Tables of a whole video leave out the frames in which nothing was found.
    if len(unseen) and UNLABELLED_FRAME not in rows:
        say(
            counted(len(unseen), "labelled picture", "is|are not among the results, so its|their")
            + f" {truth.nouns} count as missed: {_example(truth.images, unseen)} is one"
        )
    return rows


def _example(images: Images, rows: np.ndarray | slice) -> str:
    first = images[rows][:1]
    name = first.names.item()
    return repr(name) if first.files.item() else f"frame {name.lstrip('#')} of a video"


def on_skeleton(records: Records, skeleton: Skeleton | None, truth: Annotations) -> Records:
    """Joints go by name, or by their order where either side only numbers them."""
    count, own = records.joints.shape[1], truth.skeleton
    if skeleton is None:
        if count != len(own):
            raise InputError(f"its poses have {count} joints, and the labels' {len(own)}")
        return records
    same_names = set(skeleton.joints) == set(own.joints)
    if count == len(own) and not same_names and (_is_numbered(skeleton) or _is_numbered(own)):
        say(f"Joints are paired by their order: {skeleton.joints[0]} with {own.joints[0]}")
        return records
    skeleton.require_shared(own)
    report_lacking(skeleton, own)
    return records.converted(skeleton, own)


def report_lacking(results: Skeleton, labels: Skeleton) -> None:
    if lacking := np.array(labels.joints)[labels.positions_in(results) < 0].tolist():
        some = ", ".join(lacking[:6]) + ", ..." * (len(lacking) > 6)
        say(f"The results lack {len(lacking)} of the labels' joints, which count as wrong: {some}")


def _is_numbered(skeleton: Skeleton) -> bool:
    return all(map(_NUMBERED_JOINT.fullmatch, skeleton.joints))


def number_in_name(path: str) -> int | None:
    """The id that a name such as COCO's `000000000785.jpg` spells, if it is one."""
    stem = path.rpartition("/")[2].rpartition(".")[0]
    return int(stem) if stem.isdecimal() and len(stem) < 19 else None
