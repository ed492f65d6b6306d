"""Joints' names: one spelling for each, and the sides that they show."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

# COCO's annotator spread, and CrowdPose's for the head and neck.
HUMAN_SIGMAS = {
    "nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062,
    "hip": 0.107, "knee": 0.087, "ankle": 0.089, "head_top": 0.079, "head_bottom": 0.079,
}  # fmt: skip
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_SIDE_SPELLINGS = {"l": "left", "r": "right", "left": "left", "right": "right"}


@lru_cache(maxsize=1024)
def canonical_name(name: str) -> str:
    """One spelling per joint: `Left Shoulder`, `LShoulder` and `shoulder-l` are `left_shoulder`."""
    name = unicodedata.normalize("NFC", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
    # Many scripts write their vowels and tones as marks, which `\w` does not match.
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in spaced).split()
    for position, word in enumerate(words):
        if word in _SIDE_SPELLINGS:
            return "_".join([_SIDE_SPELLINGS[word], *words[:position], *words[position + 1 :]])
    if len(words) == 1 and (glued := re.fullmatch("(left|right|l|r)(.+)", words[0])):
        side, part = glued.groups()
        if (part in HUMAN_SIGMAS or len(side) > 1) and words[0] != "rear":
            return f"{_SIDE_SPELLINGS[side]}_{part}"
    return "_".join(words)


def without_marks(name: str) -> str:
    """A canonical name as checkpoints and runs of formats 1 and 2 store it."""
    return "_".join(re.findall(r"[^\W_]+", name))


def other_side(joint: str, joints: Sequence[str]) -> str:
    """Its partner's name. Names such as `lf_paw` and `rf_paw` show their side only as a pair."""
    side, separator, part = joint.partition("_")
    if side in ("left", "right"):
        return _OTHER_SIDE[side] + separator + part
    swapped = (
        joint[: found.start()] + _OTHER_SIDE[found[0]] + joint[found.end() :]
        for found in re.finditer("left|right|l|r", joint)
    )
    return next((name for name in swapped if name in joints), joint)
