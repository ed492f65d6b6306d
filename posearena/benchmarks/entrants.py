"""A network that takes part in a comparison, loaded and ready for the truth's images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from posearena.benchmarks.ceiling import measure_ceiling
from posearena.benchmarks.effort import training_flops
from posearena.benchmarks.results import CORES, FINGERPRINT, Ceiling, ModelResult, Setup
from posearena.benchmarks.tracks import trackers_for
from posearena.benchmarks.variants import Variant
from posearena.checkpoints.loading import wrapped
from posearena.checkpoints.opening import Opener
from posearena.errors import naming
from posearena.formats import read_results, results_name, write_results
from posearena.formats.results import read_boxes
from posearena.formats.validation import Validation
from posearena.inference import Detection, Estimator
from posearena.inference.annotated import Boxes, true_boxes_for
from posearena.inference.hardware import describe
from posearena.inference.tracked import track_table
from posearena.inference.wrappers import tested
from posearena.metrics import protocol_named, score_boxes
from posearena.progress import with_progress
from posearena.recipes.reading import dotted
from posearena.structures import Annotations, Poses
from posearena.training.folder import RunFolder
from posearena.training.record import Record

TRUE_AP = 99  # Boxes that score more were copied from the labels.


class Entrant:
    """`place` gives the path that the name of a model, a detector or a refiner stands for.

    Attributes:
        given: Each image's (N, 5) boxes, if they come from a file or from the truth.
        used, poses: What was kept of its prediction. The boxes may have come from anywhere.
    """

    def __init__(
        self, variant: Variant, place: Callable[[str], str], opener: Opener, truth: Annotations
    ) -> None:
        self.variant, self.place, self.opener, self.truth = variant, place, opener, truth
        self.path = Path(place(variant.model))
        opened = replace(opener, whole=True).model(self.path, variant.testing)
        self.estimator, self.paradigm, self.saved, self.module = opened
        self._alone = self.estimator
        self.given: Boxes = None
        self.used: list[np.ndarray] = []
        self.poses: list[Poses] = []
        if not self.estimator.finds_joints:  # It is only there as another entry's detector.
            return
        with naming(self.path):
            self.estimator.skeleton.require_shared(truth.skeleton)
        self.estimator = self._wrapped(self.estimator)
        self.given = true_boxes_for(self.estimator, truth)
        if variant.boxes:
            self.given = read_boxes(Path(variant.boxes), truth)

    def _wrapped(self, estimator: Estimator, mirrors: bool = True) -> Estimator:
        if detector := self.variant.detector:
            detector = replace(detector, source=tuple(map(self.place, detector.sources)))
        refiner = self.variant.refiner and self.place(self.variant.refiner)
        return wrapped(estimator, detector, refiner, replace(self.opener, mirrors=mirrors))

    def at(self, place: Callable[[str], str]) -> "Entrant":
        """The same variant with other weights, such as another seed's."""
        return Entrant(self.variant, place, self.opener, self.truth)

    def keep(self, found: Sequence[Detection], folder: Path) -> None:
        """File what it found in the truth's images."""
        self.used = [each.boxes for each in found if each.boxes is not None]
        path = folder / results_name(self.truth)
        self.poses = self._filed((each.poses for each in found), path)
        Validation.write(path, self.truth, self.had_true_boxes())

    def unflipped(self) -> Estimator:
        """As it runs on video."""
        plain = tested(self._alone, replace(self.estimator.testing, mirror=False))
        return self._wrapped(plain, mirrors=False)

    def track(self, folder: Path) -> dict[str, list[Poses]]:
        tracked = {}
        for method, tracker in trackers_for(self.truth, self.variant.tracker).items():
            found = track_table(self.estimator, self.truth, tracker, self.given)
            found = with_progress(
                found, f"Tracking with {folder.name} and {method}", len(self.truth)
            )
            tracked[method] = self._filed(found, folder / f"{method}-{results_name(self.truth)}")
        return tracked

    def _filed(self, found: Iterable[Poses], path: Path) -> list[Poses]:
        """The poses as read back from their result file, which is what other tools will score."""
        write_results(path, self.truth, list(found))
        return list(read_results(path, self.truth))

    def ceiling(self) -> Ceiling | None:
        if self.module is None:
            return None
        size, testing = self.estimator.input_size, self.estimator.testing
        return measure_ceiling(self.module, self.truth, size, self.poses, testing)

    def had_true_boxes(self) -> bool:
        """Whether it was given them, be it in a file."""
        if self.given is None or protocol_named(self.truth.protocol).single_person:
            return False  # Such a protocol tells every entry where its person is.
        return not self.variant.boxes or score_boxes(self.truth, self.given).metrics["ap"] > TRUE_AP

    def setup(self) -> Setup:
        """How it was run. Call it after `keep`."""
        variant, detector = self.variant, self.variant.detector
        boxes = None if self.given is None else "file" if variant.boxes else "truth"
        source, helpers = variant.boxes, [variant.refiner] if variant.refiner else []
        if detector:
            boxes, helpers = "detector", [*helpers, *detector.sources]
            source = ", ".join(filter(None, [" + ".join(detector.sources), detector.suppression]))
        # A group's truth lacks the picture's other people, whom a detector rightly finds.
        scored = self.used and boxes != "truth" and self.truth.images.regions is None
        records = filter(None, (_record(Path(self.place(name))) for name in helpers))
        return Setup(
            variant.model,
            self.estimator.testing.unusual(),
            boxes,
            source,
            score_boxes(self.truth, self.used).metrics["ap"] if scored else None,
            variant.refiner,
            sum(record.train_seconds for record in records),
            _runtime(self.estimator),
            tuple(detector.sources) if detector else (),
            variant.arguments(self.place, self.estimator.needs_boxes or boxes == "file"),
            describe(self.estimator.device),
            tuple(variant.tune),
            tuple(step for step, taken in vars(variant.tracker).items() if not taken),
        )

    def with_training(self, result: ModelResult) -> ModelResult:
        """Add how the model was trained. A checkpoint on its own tells only its trunk and size."""
        if self.saved is None:
            return result
        record = _record(self.path)
        # Reading a recipe imports its model's class, and only the checkpoint's has been vetted.
        if record is None or record.class_path != self.saved.model.class_path:
            known = {"trunk.name": self.saved.trunk.name, "data.input_size": self.saved.input_size}
            return replace(result, settings=known)
        where: dict[str, Any] = {"hardware": record.hardware, "precision": record.precision}
        where |= {CORES: record.cores} if record.cores else {}
        labels = {f"training labels of {name}": hash for name, hash in record.data_hashes.items()}
        for name, fingerprint in record.fingerprints.items():
            labels |= {f"{FINGERPRINT} {k} of {name}": v for k, v in fingerprint.parts.items()}
        recipe = record.full_recipe()
        del recipe["testing"]  # It may have changed since, and `setup` has today's.
        return replace(
            result,
            train_seconds=record.train_seconds,
            steps=record.steps,
            samples=record.samples,
            cpu_share=record.cpu_share,
            train_flops=training_flops(record, self.saved.skeleton, self.truth),
            settings=dotted(recipe) | where | labels,
            history=record.history,
        )


def _runtime(estimator: Estimator) -> str:
    refiner = getattr(estimator, "refiner", estimator)
    first, second = str(estimator.runtime), str(refiner.runtime)
    return first if first == second else f"{first}; its refiner: {second}"


def _record(path: Path) -> Record | None:
    folder = RunFolder(path if path.is_dir() else path.parent)
    recorded = path in (folder.path, folder.model) and (folder.path / "run.json").exists()
    return folder.read() if recorded else None
