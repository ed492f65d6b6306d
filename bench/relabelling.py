"""How well are withheld noses relabelled?  python -m bench.relabelling COCO_DIR OUT_DIR [STEPS]

Every second training photograph loses its noses. MSPAF trains on the others, and relabels them.
"""

import sys
from pathlib import Path

import numpy as np

import posearena
from bench.linked import write_linked
from posearena.files import write_json
from posearena.formats import read_annotations, read_split
from posearena.recipes.reading import read_recipe


def main(source: Path, out: Path, steps: int) -> None:
    train = read_split(source, "train")
    taught, withheld = (train.subset(np.arange(half, len(train), 2)) for half in (0, 1))
    noseless = withheld.converted(train.skeleton.only(train.skeleton.joints[1:]))
    for name, labels in ("taught", taught), ("withheld", noseless):
        write_linked(out / name, labels, labels)  # `val` only feeds the unused learning curve.
    stages = [
        {"name": "teach", "datasets": {"taught": 1}, "budget": {"steps": steps}},
        {
            "name": "use",
            "relabel": {"dataset": "withheld", "joints": ["nose"]},
            "datasets": {"withheld": 1},
            "budget": {"steps": 1},
        },
    ]
    write_json(
        out / "recipe.json",
        read_recipe("coco-small") | {"budget": {"steps": steps + 1}, "stages": stages},
    )
    data = {name: out / name for name in ("taught", "withheld")}
    posearena.fit(out / "recipe.json", out / "run", data, {"data.curve_images": 1}, "mspaf")

    relabelled = read_annotations(out / "run/model-labelled/use-withheld-train.json")
    ours, true = relabelled.converted(train.skeleton).people, withheld.people
    filled, known = ours.visibility[:, 0] > 0, true.visibility[:, 0] > 0
    errors = np.linalg.norm(ours.joints[:, 0] - true.joints[:, 0], axis=1)
    similarity = np.exp(-(errors**2) / (8 * train.skeleton.sigmas[0] ** 2 * true.areas))
    print(f"withheld noses: {known.sum()}; recovered: {filled[known].mean():.1%}")
    correct = similarity[filled & known] >= 0.5
    print(f"of those, correct (keypoint similarity 0.5): {correct.mean():.1%}")
    print(f"noses given to people who had no nose label: {(filled & ~known).sum()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1200)
