"""Generated labels, and results with known flaws."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np

import posearena
from posearena.formats import read_split, results_name, write_results
from posearena.structures import COCO, Annotations, Images, People, Poses

# A person some 300 px tall, with limbs spread so that no joint is near its twin.
_LEFT = np.array(
    [(22, -150), (45, -140), (50, -90), (80, -40), (100, 0), (40, 20), (50, 90), (60, 150)]
)
BODY = np.vstack([(0, -130), np.stack([_LEFT, _LEFT * (-1, 1)], axis=1).reshape(-1, 2)])


def lined_up(counts):
    """Images with so many people each, who stand well apart in a row."""
    image = np.arange(len(counts)).repeat(counts)
    place = np.arange(len(image)) - image.searchsorted(image)
    joints = BODY + np.column_stack([200.0 + 400 * place, np.full(len(place), 200)])[:, None]
    people = People(
        image,
        joints,
        np.full(joints.shape[:2], 2, np.uint8),
        np.hstack([joints.min(axis=1), joints.max(axis=1)]),
        np.full(len(image), 100.0**2),
        np.zeros(len(image), bool),
        head_boxes=np.tile([0.0, 0, 30, 40], (len(image), 1)),
    )
    ids = np.arange(1, len(counts) + 1)
    sizes = np.tile([400 * max(counts), 400], (len(ids), 1))
    return Annotations(COCO, Images(ids, np.char.mod("%d.jpg", ids), sizes), people)


def by_image(truth, image, joints, scores):
    poses = Poses(joints, np.ones(joints.shape[:2]) * scores[:, None], scores)
    return [poses[image == row] for row in range(len(truth))]


def flawed(truth, seed, noise=3.0):
    """The true poses with noise, some of them missed, some twice, and identities that switch."""
    rng, found = np.random.default_rng(seed), []
    for row in range(len(truth)):
        true = truth.people_in(row).as_poses()
        poses = true[np.arange(len(true)).repeat(rng.choice(3, len(true), p=[0.1, 0.7, 0.2]))]
        ids = poses.track_ids
        if ids is not None:
            twice = np.diff(ids, prepend=-1) == 0
            ids = ids + 100 * twice + 1000 * (rng.random(len(ids)) < 0.1)
        found.append(
            replace(
                poses,
                joints=poses.joints + rng.normal(0, noise, poses.joints.shape),
                joint_scores=rng.uniform(0.3, 1, poses.joint_scores.shape) * poses.present,
                scores=rng.uniform(0.3, 1, len(poses)),
                boxes=None,
                track_ids=ids,
            )
        )
    return found


def compare_poses(data, out, results, **options):
    """A comparison of result files, made of each name's poses for the validation split."""
    truth = read_split(data, "val")
    files = {name: out / str(n) / results_name(truth) for n, name in enumerate(results)}
    for name, poses in results.items():
        write_results(files[name], truth, poses)
    return posearena.compare(None, out, data, results=files, **options)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        # `tags` leaves out the page's own scripts, and `addresses` its own places.
        if tag != "script" or "type" not in dict(attributes):
            self.tags.add(tag)
        linked = (value for name, value in attributes if name in ("src", "href"))
        self.addresses += [address for address in linked if not address.startswith("#")]

    def handle_data(self, data):
        self.text.append(data)

    def says(self, words):
        return any(words in text for text in self.text)
