"""Per-joint average precision, as MPII Multi-Person defined it (Pishchulin et al., 2016)."""

import numpy as np

from posearena.metrics.comparison import Comparison, Hits, percent


def paired_hits(comparison: Comparison) -> Hits:
    """The hits between poses that choose each other.

    A prediction chooses the true person of whose joints it hits the largest share. That person
    takes the best of those who chose it. Ties go to the earlier, and losers get no second choice.
    """
    hits, width = comparison.hits, max(1, len(comparison.found))
    pairs, pair_of_hit, counts = np.unique(
        hits.true * width + hits.found, return_inverse=True, return_counts=True
    )
    true, found = np.divmod(pairs, width)
    overlap = counts / comparison.true.present.sum(axis=1)[true]
    best_first = np.argsort(-overlap, kind="stable")
    for chooser in found, true:
        firsts = np.unique(chooser[best_first], return_index=True)[1]
        best_first = best_first[np.sort(firsts)]
    return hits[np.isin(pair_of_hit, best_first)]


def joint_ap(comparison: Comparison, hits: Hits | None = None) -> dict[str, np.ndarray]:
    """(K,) AP, and the precision and recall of all predictions together.

    As in the kits, a joint that is never predicted scores 0, and one that is predicted but never
    labelled has an AP of NaN. The correct joints are the `paired_hits`, unless `hits` is given.
    """
    found, hits = comparison.found, paired_hits(comparison) if hits is None else hits
    correct = np.zeros_like(found.present)
    correct[hits.found, hits.joint] = True
    summed_precision = np.zeros(comparison.num_joints)
    for joint, present in enumerate(found.present.T):
        ranked = correct[present, joint][np.argsort(-found.scores[present, joint], kind="stable")]
        precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
        best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
        summed_precision[joint] = best_from_here[ranked].sum()
    labelled, predicted = comparison.true.present.sum(axis=0), found.present.sum(axis=0)
    figures = {
        "ap": percent(summed_precision, labelled),
        "ap_precision": percent(correct.sum(axis=0), predicted),
        "ap_recall": percent(correct.sum(axis=0), labelled),
    }
    return {name: np.where(predicted > 0, values, 0) for name, values in figures.items()}
