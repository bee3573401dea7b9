"""Spatial folds. Deposits cluster, so folds drawn at random would test a model on its neighbours."""

from typing import NamedTuple

import numpy as np

from prospect.model.table import Table

_BLOCKS = 40
_LEAST_TRAINING = 3


class Fold(NamedTuple):
    """Masks over a table's deposit rows and background rows."""

    train: np.ndarray
    test: np.ndarray
    hidden_ground: np.ndarray


def block_side(table: Table) -> float:
    return table.side / np.sqrt(_BLOCKS)


def blocks_of(position: np.ndarray, side: float, origin: np.ndarray) -> np.ndarray:
    corner = ((position - origin) // side).astype(np.int64)
    return np.unique(corner[:, 0] * 2**32 + corner[:, 1], return_inverse=True)[1]


def spatial_folds(
    table: Table, count: int, side: float, gap: float, rng: np.random.Generator
) -> tuple[list[Fold], np.ndarray]:
    """Square blocks dealt so that folds hold like numbers of deposits, and each deposit row's block.

    `gap`, a share of a block's side, is kept clear between training and held-out deposits.
    A fold that would leave too little to learn from, or no ground to rank against, is left out.
    """
    deposits, rows = table.deposits, len(table.deposits)
    position = np.vstack([deposits.position, table.background.position])
    block = blocks_of(position, side, position.min(axis=0) - rng.uniform(0, side, 2))
    loads = np.bincount(block[np.unique(deposits.owner, return_index=True)[1]], minlength=block.max() + 1)
    count = min(count, int(np.count_nonzero(loads)))
    fold_of, totals = np.empty(len(loads), int), np.zeros(count)
    for turn, index in enumerate(np.argsort(rng.random(len(loads)) - loads)):
        fold_of[index] = totals.argmin() if loads[index] else turn % count
        totals[fold_of[index]] += loads[index]

    folds = []
    for hidden in fold_of[block] == np.arange(count)[:, None]:
        test, ground = hidden[:rows], hidden[rows:]
        train = ~test & ~_within(deposits.position, deposits.position[test], gap * side)
        if (
            len(np.unique(deposits.owner[train])) >= _LEAST_TRAINING
            and 10 <= ground.sum() <= len(ground) - 10
        ):
            folds.append(Fold(train, test, ground))
    return folds, block[:rows]


def _within(points: np.ndarray, others: np.ndarray, metres: float) -> np.ndarray:
    import shapely

    near = np.zeros(len(points), bool)
    tree = shapely.STRtree(shapely.points(others))
    near[tree.query_nearest(shapely.points(points), max_distance=metres, all_matches=False)[0]] = True
    return near
