"""Tune the SVM by swarm, then average several fitted across the swarm's good region."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prospect.model.folds import block_side, blocks_of, spatial_folds
from prospect.model.relevance import column_weights
from prospect.model.table import Rows, Table
from prospect.model.terms import columns_by_layer
from prospect.recipe.schema import ModelSpec
from prospect.svm.kernels import Kernel, mean_squared_distance
from prospect.svm.scoring import Expansion
from prospect.svm.search import Candidate, Search, tune
from prospect.svm.solver import Duals
from prospect.svm.training import Trainer

MEMBERS = 8
LOSS = "squared"  # it ranks better than the hinge, and over a wider range of C and gamma
_BACKGROUND = 320  # rows for each member
_SEARCH_ROWS = 300, 500  # deposits and background
_SEARCH_GAP = 0.25  # these folds only choose C and gamma, so keeping deposits matters more than a leak
_MOST_DEPOSIT_ROWS = 1500  # for each member
_GOOD_REGION = 0.02  # of AUC: with tens of deposits, smaller differences between candidates are noise


@dataclass(frozen=True)
class Ensemble:
    weights: np.ndarray  # of the columns
    members: Expansion  # they share a kernel, so they are one expansion with an output each
    shares: np.ndarray  # of each member in the map
    search: Search
    penalties: list[float]  # each member's C

    @cached_property
    def mean(self) -> Expansion:
        weights, bias = self.members.weights @ self.shares, self.members.bias @ self.shares
        return Expansion(
            self.members.kernel, self.members.centres[weights != 0], weights[weights != 0, None], bias[None]
        )

    def score(self, features: np.ndarray) -> np.ndarray:
        return self.mean.score(features * self.weights)[:, 0]


def fit_ensemble(table: Table, spec: ModelSpec, rng: np.random.Generator, n_jobs: int = 1) -> Ensemble:
    return (_published if spec.method == "published" else _averaged)(table, spec, rng, n_jobs)


def _averaged(table: Table, spec: ModelSpec, rng: np.random.Generator, n_jobs: int) -> Ensemble:
    weights = column_weights(table, rng).astype(np.float32)
    small = replace(
        table,
        deposits=table.deposits.at_most(_SEARCH_ROWS[0], rng),
        background=table.background[-_SEARCH_ROWS[1] :],
    )
    rows, signs = _joined(small.deposits, small.background, weights)
    unit = 1 / mean_squared_distance(rows[signs < 0])
    search = tune(
        rows,
        signs,
        _inner_folds(small, rng),
        weights=_balanced(small.deposits.weight, len(small.background), table.deposits.count),
        score_weights=np.r_[small.deposits.weight, small.background.weight],
        C=(0.5, 12),
        gamma=(0.75 * unit, 5 * unit),
        loss=LOSS,
        tolerance=0.02,
        **_swarm(spec, table, 8, 8, rng, n_jobs),
    )
    kernel, penalties = _good_region(search)
    weights = _selected(weights, search.best)
    draws = []
    for member, emphasis in enumerate(_block_emphasis(table, rng)):
        chosen = np.sort(rng.permutation(len(table.deposits))[:_MOST_DEPOSIT_ROWS])
        ground = (member * _BACKGROUND + np.arange(_BACKGROUND)) % len(table.background)
        box = _balanced((table.deposits.weight * emphasis)[chosen], len(ground), table.deposits.count)
        draws.append((chosen, ground, penalties[member] * box))
    members = _fit_members(table, weights, kernel, draws, Trainer(spec.solver, 0.005, loss=LOSS))
    return Ensemble(weights, members, np.full(MEMBERS, 1 / MEMBERS), search, penalties)


def _published(table: Table, spec: ModelSpec, rng: np.random.Generator, n_jobs: int) -> Ensemble:
    """One SVM makes the map. The others, on other background, only measure its uncertainty."""
    table = replace(table, deposits=table.deposits.at_most(_MOST_DEPOSIT_ROWS, rng))
    count, weights = len(table.deposits), np.ones(table.deposits.features.shape[1], np.float32)
    grounds = [
        rng.choice(len(table.background), count, count > len(table.background)) for _ in range(MEMBERS)
    ]
    rows, signs = _joined(table.deposits, table.background[grounds[0]], weights)
    fold = np.r_[rng.permutation(count), rng.permutation(count)] % min(5, count)
    box = np.r_[table.deposits.weight / table.deposits.weight.mean(), np.ones(count)]
    folds = [(fold != number, fold == number) for number in np.unique(fold)]
    ranges: dict[str, Any] = {"C": (0.01, 100), "gamma": (0.01, 100), "scoring": "accuracy"}
    search = tune(rows, signs, folds, weights=box, **ranges, **_swarm(spec, table, 40, 50, rng, n_jobs))
    weights, best = _selected(weights, search.best), search.best
    draws = [(np.arange(count), ground, best.C * box) for ground in grounds]
    members = _fit_members(table, weights, best.kernel, draws, Trainer(spec.solver))
    return Ensemble(weights, members, np.eye(MEMBERS)[0], search, [best.C] * MEMBERS)


def _swarm(
    spec: ModelSpec, table: Table, particles: int, iterations: int, rng: np.random.Generator, n_jobs: int
) -> dict:
    iterations = spec.iterations or iterations
    layers = [columns.tolist() for columns in columns_by_layer(table.terms).values()]
    return {
        "method": spec.search,
        "kernel": spec.kernel,
        "solver": spec.solver,
        "particles": spec.particles or particles,
        "iterations": iterations,
        "patience": max(3, round(0.3 * iterations)),
        "column_groups": layers if spec.select_layers else None,
        "seed": int(rng.integers(2**31)),
        "n_jobs": n_jobs,
    }


def _joined(deposits: Rows, background: Rows, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.vstack([deposits.training, background.training]) * weights
    return rows, np.repeat([1.0, -1.0], [len(deposits), len(background)])


def _balanced(deposits: np.ndarray, background: int, known: int) -> np.ndarray:
    """Each class weighs √known in all, so that one range of C suits 20 deposits and 2,000."""
    return np.r_[deposits / deposits.sum(), np.full(background, 1 / background)] * np.sqrt(known)


def _inner_folds(table: Table, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    for side in block_side(table) / np.array([1, 2, 4]):
        if len(folds := spatial_folds(table, 4, side, _SEARCH_GAP, rng)[0]) > 1:
            return [(np.r_[f.train, ~f.hidden_ground], np.r_[f.test, f.hidden_ground]) for f in folds]
    # One tight cluster cannot be split in space. These folds only choose C and gamma; they are never quoted.
    half = (
        np.r_[np.unique(table.deposits.owner, return_inverse=True)[1], np.arange(len(table.background))] % 2
        > 0
    )
    return [(half, ~half), (~half, half)]


def _good_region(search: Search) -> tuple[Kernel, list[float]]:
    """The central gamma of the good candidates, and values of C spread over them."""
    best = search.best
    alike = [
        c for c in search.candidates if c.kernel.degree == best.kernel.degree and not np.isnan(c.fitness)
    ]
    alike.sort(key=lambda candidate: candidate.C)
    merit = np.exp((np.array([candidate.fitness for candidate in alike]) - best.fitness) / _GOOD_REGION)
    gamma = np.exp(np.average(np.log([candidate.kernel.gamma for candidate in alike]), weights=merit))
    spots = (np.arange(MEMBERS) + 0.5) / MEMBERS * merit.sum()
    penalties = np.exp(
        np.interp(spots, np.cumsum(merit) - merit / 2, np.log([candidate.C for candidate in alike]))
    )
    return replace(best.kernel, gamma=float(gamma)), penalties.tolist()


def _selected(weights: np.ndarray, best: Candidate) -> np.ndarray:
    return weights if best.columns is None else weights * np.isin(np.arange(len(weights)), best.columns)


def _block_emphasis(table: Table, rng: np.random.Generator) -> np.ndarray:
    """(members, rows): a bootstrap of whole clusters, balanced so that each deposit counts once overall."""
    position = table.deposits.position
    block = blocks_of(position, block_side(table) / 2, position.min(axis=0))
    exponential = -np.log((np.arange(MEMBERS) + 0.5) / MEMBERS)
    return rng.permuted(np.tile(exponential[:, None], block.max() + 1), axis=0)[:, block]


def _fit_members(
    table: Table,
    weights: np.ndarray,
    kernel: Kernel,
    draws: Sequence[tuple[np.ndarray, ...]],
    trainer: Trainer,
) -> Expansion:
    """Each member is scaled to the spread of its scores over the ground, so that none outshouts the rest."""
    everything, _ = _joined(table.deposits, table.background, weights)
    coefficients, bias = np.zeros((len(everything), len(draws))), np.zeros(len(draws))
    for member, (chosen, ground, box) in enumerate(draws):
        index = np.r_[chosen, len(table.deposits) + ground]
        signs = np.where(index < len(table.deposits), 1.0, -1.0)
        found = trainer.use(kernel, everything[index]).solve(Duals.classification(signs[None], box))
        np.add.at(coefficients[:, member], index, found.coefficients[0])
        bias[member] = found.bias[0]
    used = coefficients.any(axis=1)
    scores = Expansion(kernel, everything[used], coefficients[used], bias).score(everything[-500:])
    spread = np.where(scores.std(axis=0) > 0, scores.std(axis=0), 1)
    return Expansion(
        kernel, everything[used], coefficients[used] / spread, (bias - scores.mean(axis=0)) / spread
    )
