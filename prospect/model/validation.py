"""Nested spatial validation: everything that sees deposits is fitted again without the held-out blocks."""

from dataclasses import replace
from typing import Any

import numpy as np

from prospect.model.baselines import BASELINES
from prospect.model.ensemble import Ensemble, fit_ensemble
from prospect.model.folds import Fold, block_side, spatial_folds
from prospect.model.skill import OURS, summarise
from prospect.model.table import Table
from prospect.model.terms import columns_by_layer
from prospect.recipe.schema import ModelSpec
from prospect.workers import Workers

FOLDS = 5
GAP = 0.4  # of a block's side; with less, broad clusters that owe nothing to the evidence score above chance
_LEAST_TESTED, _LEAST_BLOCKS = 5, 3  # with fewer, a perfect score is easily luck
_SHUFFLED_ROWS = 400


def validate(table: Table, spec: ModelSpec, seed: int, workers: Workers) -> dict[str, Any]:
    rng, side = np.random.default_rng([seed, 2]), block_side(table)
    folds, blocks = spatial_folds(table, FOLDS, side, GAP, rng)
    tested = np.array([row for fold in folds for row in np.flatnonzero(fold.test)], int)
    if len(np.unique(blocks[tested])) < _LEAST_BLOCKS or table.deposits[tested].count < _LEAST_TESTED:
        return {
            "auc": None,
            "verdict": [
                "This map could not be tested: the deposits are too few, or too close together, to hold "
                "enough out in space. It shows ground like theirs, with no proof that it finds new ones."
            ],
        }
    jobs = [(model, number, fold) for model in (OURS, *BASELINES) for number, fold in enumerate(folds)]
    answers = workers.map("Validating on held-out ground", _held_out, (table, spec, seed), jobs)
    _, first, owner = np.unique(table.deposits.owner[tested], return_index=True, return_inverse=True)

    def per_deposit(model: str, key: str) -> np.ndarray:
        cells = np.concatenate(
            [found[key] for job, found in zip(jobs, answers, strict=True) if job[0] == model]
        )
        return np.bincount(owner, cells) / np.bincount(owner)

    shares = {model: per_deposit(model, "") for model in (OURS, *BASELINES)}
    without = {layer: per_deposit(OURS, layer) for layer in columns_by_layer(table.terms)}
    design = {"folds": len(folds), "block_metres": side, "gap_metres": GAP * side}
    return summarise(shares, without, blocks[tested][first], rng) | design


def ground_above(deposits: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """For each deposit's score, the share of the ground's scores that outrank it. Ties count half."""
    ordered = np.sort(ground)
    below = np.searchsorted(ordered, deposits) + np.searchsorted(ordered, deposits, "right")
    return 1 - below / (2 * len(ordered))


def _held_out(setting: tuple[Table, ModelSpec, int], job: tuple[str, int, Fold]) -> dict[str, np.ndarray]:
    """`ground_above` for the fold's deposits under "", and for our model also with each layer shuffled."""
    (table, spec, seed), (model, number, fold) = setting, job
    rng = np.random.default_rng([seed, 3, number])
    seen = replace(
        table, deposits=table.deposits[fold.train], background=table.background[~fold.hidden_ground]
    )
    # Gaps are filled as in training. Were all neutral, deposits in pits would share a score by that alone.
    deposits, ground = table.deposits.training[fold.test], table.background.training[fold.hidden_ground]
    query, count = np.vstack([deposits, ground]), len(deposits)
    if model != OURS:
        scores = BASELINES[model](seen, query, seed)
        return {"": ground_above(scores[:count], scores[count:])}
    ensemble = fit_ensemble(seen, spec, rng)
    scores = ensemble.score(query)
    shares = {"": ground_above(scores[:count], scores[count:])}
    for layer, columns in columns_by_layer(table.terms).items():
        shares[layer] = _shuffled(ensemble, deposits, ground, columns, rng)
    return shares


def _shuffled(
    ensemble: Ensemble,
    deposits: np.ndarray,
    ground: np.ndarray,
    columns: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """`ground_above` when one layer's values come from random other places."""
    repeats = -(-_SHUFFLED_ROWS // 2 // len(deposits))
    rows = np.vstack([np.tile(deposits, (repeats, 1)), ground[:_SHUFFLED_ROWS]])
    rows[:, columns] = ground[:, columns][rng.integers(len(ground), size=len(rows))]
    scores = np.split(ensemble.score(rows), [repeats * len(deposits)])
    return ground_above(*scores).reshape(repeats, -1).mean(axis=0)
