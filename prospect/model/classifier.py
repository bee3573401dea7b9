"""A swarm-tuned SVM for many classes, and its test on patches that it has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from prospect.recipe.schema import ModelSpec
from prospect.svm.scoring import Expansion
from prospect.svm.search import Candidate, tune
from prospect.svm.tasks import class_scores, duals_for, pair_signs
from prospect.svm.training import Trainer
from prospect.workers import Workers

_SEARCH_ROWS = 1200


@dataclass(frozen=True)
class Examples:
    """In an order such that the first of them, however many, are a fair sample."""

    features: np.ndarray
    labels: np.ndarray
    patches: np.ndarray
    layers: list[list[int]]  # the columns of each

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        return Examples(self.features[chosen], self.labels[chosen], self.patches[chosen], self.layers)


@dataclass(frozen=True)
class Classifier:
    present: np.ndarray  # the labels that it can give
    pairs: Expansion
    setting: Candidate

    def classify(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (columns, n): each cell's label, and its least margin over any other."""
        decision = self.pairs.score_columns(columns[list(self.setting.columns or range(len(columns)))])
        winner = class_scores(decision, len(self.present)).argmax(axis=0)
        first, second = np.triu_indices(len(self.present), 1)
        rivals = np.array(
            [np.flatnonzero((first == own) | (second == own)) for own in range(len(self.present))]
        )
        contests = rivals[winner].T
        margins = np.take_along_axis(decision, contests, 0) * np.where(second[contests] == winner, 1, -1)
        return self.present[winner], margins.min(axis=0)


def first_of_each(labels: np.ndarray, count: int) -> np.ndarray:
    """The places of the first `count` of each label."""
    return np.sort(np.concatenate([np.flatnonzero(labels == label)[:count] for label in np.unique(labels)]))


def patch_folds(examples: Examples, count: int) -> list[np.ndarray]:
    """Held-out masks that never split a patch. A class with one patch is never held out."""
    fold, totals = np.full(len(examples.labels), -1), np.zeros(count)
    for label in np.unique(examples.labels):
        patches, sizes = np.unique(examples.patches[examples.labels == label], return_counts=True)
        loads = np.zeros(count)
        for index in np.argsort(-sizes, kind="stable") if len(patches) > 1 else []:
            fold[examples.patches == patches[index]] = lightest = np.lexsort((totals, loads))[0]
            loads[lightest] += sizes[index]
            totals[lightest] += sizes[index]
    return [fold == number for number in np.flatnonzero(totals)]


def fit_classifier(examples: Examples, spec: ModelSpec, seed: int, n_jobs: int = 1) -> Classifier:
    present, labels = np.unique(examples.labels, return_inverse=True)
    small = examples[first_of_each(labels, _SEARCH_ROWS // len(present))]
    # With one patch to a class there is nothing to hold out in space. These folds only choose C and gamma.
    tests = patch_folds(small, 4) or [np.arange(len(small.labels)) % 3 == number for number in range(3)]
    best = tune(
        small.features,
        small.labels,
        [(~test, test) for test in tests],
        kernel=spec.kernel,
        C=(0.25, 64),
        method=spec.search,
        solver=spec.solver,
        particles=spec.particles or 8,
        iterations=spec.iterations or 8,
        patience=3,
        scoring="accuracy",
        column_groups=examples.layers if spec.select_layers else None,
        seed=seed,
        n_jobs=n_jobs,
    ).best
    rows = examples.features if best.columns is None else examples.features[:, list(best.columns)]
    duals = duals_for(pair_signs(labels, len(present)), np.full((1, len(rows)), best.C), regression=False)
    found = Trainer(spec.solver).use(best.kernel, rows).solve(duals)
    used = found.coefficients.any(axis=0)
    return Classifier(
        present, Expansion(best.kernel, rows[used], found.coefficients[:, used].T, found.bias), best
    )


def _held_out(setting: tuple[Examples, ModelSpec, int], test: np.ndarray) -> tuple[np.ndarray, ...]:
    """Our labels and margins for one fold, and a random forest's labels."""
    from sklearn.ensemble import RandomForestClassifier

    examples, spec, seed = setting
    seen, unseen = examples[~test], examples.features[test]
    forest = RandomForestClassifier(random_state=seed).fit(seen.features, seen.labels)
    return *fit_classifier(seen, spec, seed).classify(unseen.T), forest.predict(unseen)


def assess(
    examples: Examples, classes: tuple[str, ...], spec: ModelSpec, seed: int, workers: Workers
) -> tuple[dict[str, Any], tuple[float, float] | None]:
    """Held-out figures, and the intercept and slope that turn a margin into the log odds of being right."""
    tests = patch_folds(examples, 5)
    if not tests:
        reason = "This map could not be tested, as no class has two separate patches. Label more ground."
        return {"accuracy": None, "verdict": [reason]}, None
    answers = workers.map("Validating on held-out patches", _held_out, (examples, spec, seed), tests)
    ours, margins, forest = (np.concatenate(parts) for parts in zip(*answers, strict=True))
    truth = np.concatenate([examples.labels[test] for test in tests])
    figures, theirs = _figures(truth, ours, len(classes)), _figures(truth, forest, len(classes))
    untested = [classes[label] for label in np.setdiff1d(examples.labels, truth)]
    verdict = [
        f"{figures['accuracy']:.1%} of {len(truth):,} cells in held-out patches were classed rightly; "
        f"a random forest got {theirs['accuracy']:.1%} on the same folds."
    ]
    if figures["accuracy"] <= np.bincount(truth).max() / len(truth) and len(np.unique(truth)) > 1:
        verdict.insert(0, "Away from the labels, this map is no better than guessing the commonest class.")
    if untested:
        verdict.append(f"Not tested, having only one patch each: {', '.join(untested)}.")
    report = {
        "folds": len(tests),
        "untested": untested,
        "baselines": {"random forest": theirs},
        "verdict": verdict,
    }
    return figures | report, _calibration(margins, ours == truth)


def _figures(truth: np.ndarray, given: np.ndarray, classes: int) -> dict[str, Any]:
    confusion = np.bincount(truth * classes + given, minlength=classes**2).reshape(classes, classes)
    tested = confusion.any(axis=1)
    return {
        "accuracy": float((truth == given).mean()),
        "balanced_accuracy": float((confusion.diagonal()[tested] / confusion.sum(axis=1)[tested]).mean()),
        "confusion": confusion.tolist(),
    }


def _calibration(margins: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    from sklearn.linear_model import LogisticRegression

    # One right and one wrong cell added on a class border keep a perfect test from claiming certainty.
    fit = LogisticRegression().fit(np.r_[margins, 0, 0][:, None], np.r_[right, True, False])
    if fit.coef_[0, 0] < 0:  # the margin says nothing, so every cell gets the overall rate
        return float(np.log((right.sum() + 1) / ((~right).sum() + 1))), 0.0
    return float(fit.intercept_[0]), float(fit.coef_[0, 0])
