"""What posearena needs and a tool's format has no field for.

It goes under the key `posearena`, wherever the format lets a program leave notes. It says nothing
of any one body, so it stays true when the labels are corrected.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats.details import common_area
from posearena.structures import Annotations, Skeleton
from posearena.structures.names import canonical_name

KEY = "posearena"
_MODEL_LABELLED = "These labels are model-labelled, except where they have been corrected since."
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Supplement(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Joints go by name, so that a tool may add or reorder them.

    Attributes:
        category: What the bodies are called, in a format that does not say.
        area: Every body's, in square pixels: the scale of OKS.
        model_labelled: The joints that a model labelled.
    """

    format_version: Literal[1] = 1
    category: str | None = None
    limbs: list[tuple[str, str]] = []
    sigmas: dict[str, _Positive] = {}
    flip_pairs: list[tuple[str, str]] | None = None
    area: _Positive | None = None
    model_labelled: list[str] = []

    @classmethod
    def of(cls, labels: Annotations) -> Self:
        skeleton = labels.skeleton
        sigmas = zip(skeleton.joints, skeleton.sigmas, strict=True)
        return cls(
            category=labels.noun,
            limbs=list(skeleton.limbs),
            sigmas={name: sigma for name, sigma in sigmas if name not in skeleton.guessed_sigmas},
            flip_pairs=None if skeleton.flip_pairs is None else list(skeleton.flip_pairs),
            area=common_area(labels),
            model_labelled=list(
                labels.model_labelled or skeleton.joints * is_model_labelled(labels)
            ),
        )

    @classmethod
    def parse(cls, plain: Any) -> Self:
        """From what a file has under `KEY`, which may be None."""
        try:
            return msgspec.convert(plain or {}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"`{KEY}`: {error}") from None

    def plain(self) -> dict[str, Any]:
        """Lists, numbers and text, for YAML or JSON."""
        return {"format_version": 1} | msgspec.json.decode(msgspec.json.encode(self))

    @property
    def known_area(self) -> float:
        """As `Records.as_labels` takes it."""
        return self.area or np.nan

    def completed(self, skeleton: Skeleton) -> Skeleton:
        """The file's own skeleton, with what it lacks."""
        joints = set(skeleton.joints)

        def present(pairs: list[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
            named = ((canonical_name(a), canonical_name(b)) for a, b in pairs)
            return tuple(pair for pair in named if joints >= set(pair))

        sigmas = {canonical_name(name): sigma for name, sigma in self.sigmas.items()}
        own_pairs = skeleton.flip_pairs is not None or self.flip_pairs is None
        return replace(
            skeleton,
            limbs=skeleton.limbs or present(self.limbs),
            sigmas=tuple(map(sigmas.get, skeleton.joints, skeleton.sigmas)),
            guessed_sigmas=tuple(name for name in skeleton.guessed_sigmas if name not in sigmas),
            flip_pairs=skeleton.flip_pairs if own_pairs else present(self.flip_pairs or []),
        )

    def marked(self, labels: Annotations) -> Annotations:
        """The table, with a note if its labels began as a model's."""
        if not self.model_labelled:
            return labels
        return replace(labels, notes=(*labels.notes, _MODEL_LABELLED))


def is_model_labelled(labels: Annotations) -> bool:
    """Whether any of them are a model's, or began so."""
    return bool(labels.model_labelled) or _MODEL_LABELLED in labels.notes
