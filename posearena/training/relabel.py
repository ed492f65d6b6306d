"""Filling in joints that a dataset never labels, from a model that knows them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from posearena.errors import InputError
from posearena.formats import annotations_kind, read_annotations, write_annotations
from posearena.recipes.run import Relabel
from posearena.structures import Annotations, People, Poses, Skeleton
from posearena.structures.similarity import joint_similarity, oks_spreads

RELABELLED = annotations_kind("model-labelled data", "Training labels. Some")


def joints_to_fill(labels: Annotations, teacher: Skeleton, settings: Relabel) -> Skeleton:
    """The joints that `settings` names, if the teacher knows them and the labels do not."""
    names = Skeleton.from_names(settings.joints).joints
    if unknown := set(names) - set(teacher.joints):
        raise InputError(f"cannot relabel {min(unknown)}: the teacher was not trained on it")
    wanted = teacher.only(names)
    if labelled := np.flatnonzero(labels.converted(wanted).people.visibility.any(axis=0)).tolist():
        joint = wanted.joints[labelled[0]]
        raise InputError(f"{settings.dataset} has its own labels for {joint}; it needs no model's")
    return wanted


def relabel(
    labels: Annotations, found: Iterable[tuple[int, Poses]], teacher: Skeleton, settings: Relabel
) -> Annotations:
    """`labels` with the joints of `settings`, from image rows and the teacher's poses there."""
    wanted = joints_to_fill(labels, teacher, settings)
    table = labels.converted(Skeleton.union([labels.skeleton, wanted]))
    joints, visibility = table.people.joints.copy(), table.people.visibility.copy()
    columns = wanted.positions_in(table.skeleton)
    for row, poses in found:
        poses = poses.converted(teacher, table.skeleton)
        similarity = _oks(table.people_in(row), poses, np.array(table.skeleton.sigmas))
        first = table.people.image.searchsorted(row)
        for person, pose in zip(*linear_sum_assignment(similarity, maximize=True), strict=True):
            if similarity[person, pose] >= settings.min_oks:
                kept = columns[poses.joint_scores[pose, columns] >= settings.min_score]
                joints[first + person, kept] = poses.joints[pose, kept].round(2)
                visibility[first + person, kept] = 2
    people = replace(table.people, joints=joints, visibility=visibility)
    skeleton = _attach(table.skeleton, people, columns)
    return replace(table, skeleton=skeleton, people=people, model_labelled=wanted.joints)


def _oks(people: People, poses: Poses, sigmas: np.ndarray) -> np.ndarray:
    """(P, N) object keypoint similarity, over the joints that both have."""
    shared = (people.visibility[:, None] > 0) & poses.present & people.posed[:, None, None]
    spreads = oks_spreads(people.areas[:, None].clip(1), sigmas)
    closeness = joint_similarity(people.joints[:, None], poses.joints, spreads)
    return closeness.sum(axis=-1, where=shared) / shared.sum(axis=-1).clip(1)


def _attach(skeleton: Skeleton, people: People, new: np.ndarray) -> Skeleton:
    """Give each new joint that has no limb one to the joint that is usually nearest."""
    limbs, labelled = list(skeleton.limbs), people.visibility > 0
    for joint in np.setdiff1d(new, skeleton.limb_ends):
        both = labelled & labelled[:, joint, None]
        both[:, new] = False
        if both.any():
            lengths = np.linalg.norm(people.joints - people.joints[:, joint, None], axis=-1)
            nearest = np.ma.median(np.ma.array(lengths, mask=~both), axis=0).argmin()
            limbs.append((skeleton.joints[nearest], skeleton.joints[joint]))
    return replace(skeleton, limbs=tuple(limbs))


def write_relabelled(path: Path, table: Annotations, teacher: str) -> None:
    """A COCO file, whose `info` says which joints are a model's work."""
    info = {
        "description": f"Training labels. Some joints are model-labelled, by the stage {teacher}.",
        "model_labelled": table.model_labelled,
    }
    write_annotations(path, table, info)


def read_relabelled(path: Path, labels: Annotations, joints: Iterable[str]) -> Annotations:
    """`labels` with the file's joints. The rest, such as ignore regions, is not in the file."""
    saved = read_annotations(path)
    people = replace(labels.people, joints=saved.people.joints, visibility=saved.people.visibility)
    marked = (*labels.model_labelled, *Skeleton.from_names(joints).joints)
    return replace(labels, skeleton=saved.skeleton, people=people, model_labelled=marked)
