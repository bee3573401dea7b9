"""From stored evidence and deposits to a trained model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from prospect.evidence.store import Stored
from prospect.evidence.study_area import StudyArea
from prospect.model.deposits import OUTSIDE, DepositFile, Deposits, first_rows
from prospect.model.ensemble import Ensemble, fit_ensemble
from prospect.model.reduction import Reduction, fitted_on, reduced
from prospect.model.scaling import Scaling
from prospect.model.stack import Stack, values_at
from prospect.model.table import Rows, Table, filled_at_random
from prospect.model.terms import NEIGHBOURHOODS, columns_by_layer, plan_terms, widest_reach
from prospect.model.trained import DEFINING, Model, SeenFeature, SeenLayer
from prospect.recipe.schema import ModelSpec
from prospect.svm.scoring import Expansion, nearest_squared_distance
from prospect.workers import Workers

_SAMPLE = 40_000  # cells that set the scaling, and fit and check the reduced set
_BACKGROUND = 8000
_EXACT_UP_TO = 250_000  # cells; a smaller map is scored sooner than a reduced set is fitted
_PROTOTYPES = 80


@dataclass(frozen=True)
class TrainingSet:
    stack: Stack
    scaling: Scaling
    table: Table
    deposits: Deposits
    cells: tuple[np.ndarray, np.ndarray]  # a sample of the study area; the table's background is its start
    sampled: dict[str, np.ndarray]  # each layer's own values there
    ground: np.ndarray  # (cells, columns) of that sample, scaled
    notes: list[str]


def gather(
    layers: Sequence[Stored], area: StudyArea, known: DepositFile, plain: bool, seed: int, workers: Workers
) -> TrainingSet:
    """The training table. `plain` keeps to the cells' own values, scaled from least to most."""
    rng = np.random.default_rng([seed, 0])
    cells = area.sample(_SAMPLE, rng)
    sampled = values_at(layers, cells, workers)
    terms, notes = plan_terms(layers, area, sampled, {} if plain else NEIGHBOURHOODS)
    stack = Stack(terms, layers, area.grid, workers)
    deposits = known.place(
        (area.holds, OUTSIDE), (stack.has_evidence, "on nodata, masked ground or `workings` in every layer")
    )
    sample, at_deposits = stack.at(*cells, sampled), stack.at(deposits.rows, deposits.cols)
    notes += _gap_notes(stack, at_deposits, deposits)
    scaling = Scaling.fit(sample, stack.by_unit, ranked=not plain)
    for columns in (sample, at_deposits):
        scaling.apply(columns, keep_gaps=True)
    background = np.ascontiguousarray(sample[:, :_BACKGROUND].T)

    def as_rows(values: np.ndarray, position: np.ndarray, weight: np.ndarray, owner: np.ndarray) -> Rows:
        neutral = np.where(np.isnan(values), scaling.neutral, values)
        return Rows(neutral, filled_at_random(values, background, terms, rng), position, weight, owner)

    _, first, sizes = np.unique(deposits.owners, return_index=True, return_counts=True)
    sites = area.grid.plane_centres(deposits.rows[first], deposits.cols[first])[deposits.owners]
    places = area.grid.plane_centres(*(axis[:_BACKGROUND] for axis in cells))
    table = Table(
        terms,
        as_rows(at_deposits.T.copy(), sites, (deposits.weights / sizes)[deposits.owners], deposits.owners),
        as_rows(background, places, np.ones(len(places)), np.arange(len(places))),
        area.side,
    )
    np.copyto(sample, scaling.neutral[:, None], where=np.isnan(sample))
    return TrainingSet(stack, scaling, table, deposits, cells, sampled, sample.T, notes)


def _gap_notes(stack: Stack, columns: np.ndarray, deposits: Deposits) -> list[str]:
    notes = []
    for layer, known in stack.known_by_layer(columns).items():
        if rows := sorted(deposits.numbers[np.bincount(deposits.owners, known) == 0].tolist()):
            notes.append(
                f"{len(rows)} of {len(deposits)} deposits lie in gaps in layer '{layer}' "
                f"(row {first_rows(rows)}), so only their wider surroundings are learned from it."
            )
    return notes


def train(
    data: TrainingSet, layers: Sequence[Stored], area: StudyArea, spec: ModelSpec, seed: int, workers: Workers
) -> Model:
    workers.progress("Tuning the SVM", 0, 2)
    with workers.joblib() as n_jobs:
        ensemble = fit_ensemble(data.table, spec, np.random.default_rng([seed, 1]), n_jobs)
    workers.progress("Tuning the SVM", 1, 2)
    ground = data.ground * ensemble.weights
    at_deposits = data.table.deposits.features * ensemble.weights
    reduction = (
        reduced(ensemble.mean, ground, at_deposits, area.cells)
        if area.cells > _EXACT_UP_TO
        else Reduction(ensemble.mean)
    )
    members, unfamiliar = _summary_of_members(ensemble, ground[:10_000], at_deposits[:500])
    workers.progress("Tuning the SVM", 2, 2)
    return Model(
        {layer.name: _seen(layer, data) for layer in layers},
        data.stack.terms,
        data.scaling.times(ensemble.weights),
        reduction.expansion,
        members,
        unfamiliar,
        area.grid.cell_metres,
        widest_reach(area),
        spec.model_dump() | _account(ensemble, reduction, data),
    )


def _summary_of_members(
    ensemble: Ensemble, ground: np.ndarray, deposits: np.ndarray
) -> tuple[Expansion, float]:
    """Members refitted on a few typical rows, and the upper whisker of the distance to those rows."""
    # Uncertainty matters most at the top.
    best = np.argsort(-ensemble.mean.score(ground)[:, 0])[: len(ground) // 7]
    rows = np.vstack([ground[:1500], ground[best], deposits])
    centres = _cluster_centres(rows)
    scores = ensemble.members.score(rows)
    members = fitted_on(ensemble.members.kernel, centres, rows, scores - scores.mean(axis=1, keepdims=True))
    lower, upper = np.quantile(np.sqrt(nearest_squared_distance(centres, ground.T)), [0.25, 0.75])
    return members, float(upper + 1.5 * (upper - lower) + 0.01) ** 2


def _cluster_centres(rows: np.ndarray) -> np.ndarray:
    """A few steps of k-means. scikit-learn's would take longer to import than a small map takes to score."""
    centres = np.unique(rows[:: len(rows) // _PROTOTYPES + 1], axis=0)
    for _ in range(4):
        nearest = (np.square(centres).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
        belongs = (nearest == np.unique(nearest)[:, None]).astype(np.float32)
        centres = belongs @ rows / belongs.sum(axis=1, keepdims=True)
    return centres


def _seen(layer: Stored, data: TrainingSet) -> SeenLayer:
    used = {term.feature for term in data.stack.terms if term.layer == layer.name}
    seen = np.hstack([data.sampled[layer.name], layer.tiles.at(data.deposits.rows, data.deposits.cols)])
    features = {
        feature.name: SeenFeature(units=feature.classes)
        if feature.classes
        else SeenFeature(float(np.nanmin(values)), float(np.nanmax(values)), measure=feature.unit)
        for feature, values in zip(layer.features, seen, strict=True)
        if feature.name in used
    }
    settings = {key: layer.facts[key] for key in DEFINING if layer.facts.get(key)}
    return SeenLayer(layer.facts["kind"], layer.facts.get("radius"), features, settings)


def _account(ensemble: Ensemble, reduction: Reduction, data: TrainingSet) -> dict[str, Any]:
    search = ensemble.search
    by_layer = columns_by_layer(data.table.terms)
    return {
        "deposits": len(data.deposits),
        "features": len(ensemble.weights),
        "layers_used": [layer for layer, columns in by_layer.items() if ensemble.weights[columns].any()],
        "kernel_parameters": asdict(ensemble.members.kernel),
        "C": ensemble.penalties,
        "support_vectors": len(ensemble.mean.centres),
        "centres": len(reduction.expansion.centres),
        "rank_correlation": reduction.rank_correlation,
        "top_kept": reduction.top_kept,
        "on_bound": list(search.on_bound),
        "history": search.history.tolist(),
        "candidates": [
            {"C": candidate.C, "gamma": candidate.kernel.gamma, "fitness": candidate.fitness}
            for candidate in search.candidates
            if np.isfinite(candidate.fitness)
        ],
    }
