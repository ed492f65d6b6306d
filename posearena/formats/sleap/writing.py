"""Labels as a SLEAP project, which names their pictures or, as a `.pkg.slp`, holds them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.files import atomic
from posearena.formats.origins import Place
from posearena.formats.sleap.clips import Clip, Clips, write_videos
from posearena.formats.sleap.project import sleap_io
from posearena.formats.sleap_videos import ITSELF
from posearena.formats.stored_pixels import stretched
from posearena.formats.supplement import KEY, Supplement
from posearena.gaps import attempt
from posearena.importing import extra
from posearena.progress import Progress
from posearena.structures import Annotations, People, Skeleton

PACKAGE_SUFFIX = ".pkg.slp"


def write_labels(path: Path, labels: Annotations) -> None:
    from posearena.formats import listed  # Its module is slow to import.

    sio, packed = sleap_io(), path.name.lower().endswith(PACKAGE_SUFFIX)
    clips, images, places = Clips(packed), labels.images, {}
    for row in labels.labelled_images.tolist():
        size = attempt(listed.listed_size, labels, row)
        place = Place(
            row,
            labels.path(row),
            tuple(size.tolist()) if isinstance(size, np.ndarray) else (0, 0),
            images.frame(row),
            sequence=None if images.sequences is None else str(images.sequences[row]),
        )
        places[row] = clips.add(place, _plain_kind(place) if packed else None)
    videos = [sio.Video(f"{n}.mp4", open_backend=False) for n in range(len(clips.all))]
    skeletons = [as_sleap(labels.skeleton, each.name) for each in labels.categories]
    ids = labels.people.track_ids
    tracks = named_tracks([] if ids is None else np.unique(ids[labels.people.posed]).tolist())
    people = labels.people[labels.people.posed]
    # SLEAP does not move a box with its points, so one that a model gave would go stale.
    boxed = not labels.model_labelled and bool((abs(people.boxes - people.spans) > 0.01).any())
    frames = []
    for row, (clip, number) in places.items():
        own = labels.people_in(row)
        # That a model found nobody does not show that nobody is there.
        is_negative = not (len(own) or labels.model_labelled)
        frame = sio.LabeledFrame(videos[clip.index], number, is_negative=is_negative)
        _fill(frame, own[own.posed], 1 / clip.stretch, skeletons, tracks, boxed)
        frames.append(frame)
    project = sio.Labels(frames, videos, skeletons, list(tracks.values()))
    if labels.model_labelled:  # SLEAP steps through these with one key.
        project.suggestions = [sio.SuggestionFrame(each.video, each.frame_idx) for each in frames]
    with atomic(path) as scratch, saved(scratch, project, Supplement.of(labels)) as file:
        listing = list(clips.all.values())
        if packed:
            with Progress("Packing the pictures", len(places)) as progress:
                listing = _pack(file, labels, listing, places, progress)
        write_videos(file, listing)


@contextmanager
def saved(path: Path, project: Any, supplement: Supplement) -> Iterator[Any]:
    """sleap-io's file of these labels, open for what it would write slowly or not at all."""
    project.provenance[KEY] = supplement.plain()
    sleap_io().save_slp(project, str(path.absolute()), verbose=False)
    with extra("h5py", "sleap", "a SLEAP file").File(path, "r+") as file:
        yield file


def as_sleap(skeleton: Skeleton, name: str) -> Any:
    twins = [] if skeleton.unpaired else skeleton.mirror.tolist()
    declared = [tuple(map(skeleton.joints.index, pair)) for pair in skeleton.flip_pairs or ()]
    pairs = [(n, twin) for n, twin in enumerate(twins) if n < twin] or declared
    nodes = list(skeleton.spelled)
    edges, symmetries = (
        [(nodes[a], nodes[b]) for a, b in each] for each in (skeleton.limb_ends.tolist(), pairs)
    )
    return sleap_io().Skeleton(nodes, edges, symmetries, name=name)


def named_tracks(ids: Iterable[int]) -> dict[int, Any]:
    track = sleap_io().Track
    return {id: track(f"track_{id}") for id in ids}


def _fill(
    frame: Any,
    people: People,
    stretch: np.ndarray,
    skeletons: Sequence[Any],
    tracks: dict[int, Any],
    boxed: bool,
) -> None:
    sio, boxes = sleap_io(), stretched(people.boxes.reshape(-1, 2, 2), stretch)
    for n, joints in enumerate(stretched(people.labelled_joints, stretch)):
        skeleton = skeletons[0 if people.category is None else people.category[n]]
        track = None if people.track_ids is None else tracks[people.track_ids[n]]
        frame.instances.append(instance := sio.Instance.from_numpy(joints, skeleton, track))
        if boxed:
            frame.bboxes.append(sio.UserBoundingBox(*boxes[n].ravel().tolist(), instance=instance))


def _plain_kind(place: Place) -> str | None:
    """The ending of a file whose bytes any reader takes for the same pixels, or else None."""
    from posearena.formats.images.stored import plain_format

    return plain_format(place.file) if place.frame is None and place.file.is_file() else None


def _pack(
    file: Any,
    labels: Annotations,
    clips: list[Clip],
    places: dict[int, tuple[Clip, int]],
    progress: Progress,
) -> list[Clip]:
    """Put the pictures into the file, one at a time, and return the videos that they make there."""
    from posearena.formats import listed
    from posearena.formats.images.stored import encode_png

    h5py, rows = extra("h5py", "sleap", "a SLEAP file"), [list[int]() for _ in clips]
    for row, (clip, _) in places.items():
        rows[clip.index].append(row)
    packed, done = [], 0
    for clip, own in zip(clips, rows, strict=True):
        group = file.create_group(f"video{clip.index}")
        group["frame_numbers"] = [places[row][1] for row in own]
        group.create_group("source_video")["json"] = msgspec.json.encode(clip.description())
        video = group.create_dataset("video", (len(own),), h5py.vlen_dtype(np.int8))
        for n, row in enumerate(own):
            pixels, path = listed.read_listed_image(labels, row), labels.path(row)
            kind = _plain_kind(Place(row, path, clip.size, labels.images.frame(row)))
            video[n] = np.frombuffer(path.read_bytes() if kind else encode_png(pixels), np.int8)
            progress.update(done := done + 1)
        height, width, channels = pixels.shape
        video.attrs.update(height=height, width=width, channels=channels, frames=clip.count)
        video.attrs.update(format=kind or "png", channel_order="RGB")
        dataset = video.name.lstrip("/")
        packed.append(
            replace(clip, paths=[ITSELF], lists_pictures=False, dataset=dataset, source=clip)
        )
    return packed
