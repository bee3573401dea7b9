"""Figures and a plain verdict from how much ground outranks each held-out deposit."""

from typing import Any

import numpy as np

OURS = "prospect"
_AREAS = np.linspace(0, 1, 201)
_DRAWS = 1000


class _Clusters:
    """Intervals from whole blocks, since neighbouring deposits are found or missed together."""

    def __init__(self, blocks: np.ndarray, rng: np.random.Generator) -> None:
        self.block = np.unique(blocks, return_inverse=True)[1]
        self.count = int(self.block.max()) + 1
        self.draws = rng.multinomial(self.count, np.full(self.count, 1 / self.count), _DRAWS)

    def interval(self, values: np.ndarray) -> list[float]:
        """95% for the mean. A bootstrap of few blocks is too narrow, so it is widened to Student's t.

        Its variance is doubled too: each deposit helps to score the others, so chance likenesses count twice.
        """
        from scipy.special import stdtrit

        means = self.draws @ np.bincount(self.block, values) / (self.draws @ np.bincount(self.block))
        half = stdtrit(self.count - 1, 0.975) * np.sqrt(2 * self.count / (self.count - 1)) * means.std()
        return [float(values.mean() - half), float(values.mean() + half)]


def summarise(
    shares: dict[str, np.ndarray],
    without: dict[str, np.ndarray],
    blocks: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """`shares` has each model's ground above each deposit; `without` has ours with each layer shuffled."""
    clusters, ours = _Clusters(blocks, rng), shares[OURS]
    baselines = {
        name: _figures(theirs, clusters) | {"lead_interval": clusters.interval(ours - theirs)}
        for name, theirs in shares.items()
        if name != OURS
    }
    importance: list[dict[str, Any]] = [
        {
            "layer": layer,
            "auc_drop": float((worse - ours).mean()),
            "interval": clusters.interval(worse - ours),
        }
        for layer, worse in without.items()
    ]
    summary: dict[str, Any] = _figures(ours, clusters) | {
        "deposits": len(ours),
        "blocks": clusters.count,
        "area": _AREAS.round(3).tolist(),
        "baselines": baselines,
        "importance": sorted(importance, key=lambda entry: -entry["auc_drop"]),
    }
    summary["better_than_chance"] = summary["auc_interval"][0] > 0.5
    summary["beaten_by"] = [name for name, other in baselines.items() if other["auc"] > summary["auc"]]
    return summary | {"verdict": _verdict(summary)}


def _figures(above: np.ndarray, clusters: _Clusters) -> dict[str, Any]:
    captured = np.searchsorted(np.sort(above), _AREAS, "right") / len(above)
    crossing = _AREAS[np.argmax(captured >= 1 - _AREAS)]
    return {
        "auc": float(1 - above.mean()),
        "auc_interval": np.clip(clusters.interval(1 - above), 0, 1).tolist(),
        "prediction_rate": captured.round(4).tolist(),
        "prediction_area": {"area": float(crossing), "deposits": float(1 - crossing)},
        "deposits_in_top": {str(top): float((above <= top / 100).mean()) for top in (1, 5, 10, 20)},
        "ground_for": {
            str(share): float(np.quantile(above, share / 100, method="inverted_cdf"))
            for share in (50, 80, 100)
        },
    }


def _verdict(summary: dict[str, Any]) -> list[str]:
    low, high = summary["auc_interval"]
    sentences = [
        f"The top 10% of the ground held {summary['deposits_in_top']['10']:.0%} of {summary['deposits']} "
        f"deposits that the model had not seen, and {max(summary['ground_for']['80'], 0.01):.0%} of the "
        "ground held 80% "
        f"of them (AUC {summary['auc']:.2f}, 95% interval {low:.2f} to {high:.2f})."
    ]
    if not summary["better_than_chance"]:
        sentences.insert(
            0, "This map is no better than chance on held-out deposits. Do not choose targets from it."
        )
    for name in summary["beaten_by"]:
        other = summary["baselines"][name]
        margin = (
            "by more than chance explains" if other["lead_interval"][0] > 0 else "though within the noise"
        )
        sentences.append(
            f"{name.capitalize()} beats this model on the same folds, {margin} "
            f"(AUC {other['auc']:.3f} against {summary['auc']:.3f})."
        )
    behind = {name: other for name, other in summary["baselines"].items() if name not in summary["beaten_by"]}
    if behind:
        listed = ", ".join(f"{name} {other['auc']:.2f}" for name, other in behind.items())
        sentences.append(f"On the same folds, these did no better: {listed}.")
    return sentences
