"""How much each column counts in the kernel's distance."""

import numpy as np

from prospect.model.table import Table
from prospect.model.terms import column_ranges

_APART = 0.03  # of the study area's side: deposits any closer may agree only because they are neighbours
_SHARED = 0.7  # of a term's relevance comes from its source's average, which is less noisy
_FLOOR = 0.7  # times the mean relevance, so that no evidence is switched off on the word of a few deposits
_WAVES = np.arange(1, 4)


def column_weights(table: Table, rng: np.random.Generator) -> np.ndarray:
    """Evidence counts for more when deposits far apart depart from the background in the same way."""
    deposits, background = table.deposits.at_most(600, rng), table.background.training[:2000]
    east, north = deposits.position.T
    apart = np.hypot(east - east[:, None], north - north[:, None]) > _APART * table.side
    pairs = np.outer(deposits.weight, deposits.weight) * apart
    pairs /= pairs.sum() or 1
    agreement, variance = [], []
    for term, columns in zip(table.terms, column_ranges(table.terms), strict=True):
        departure = _departure(deposits.training[:, columns], background[:, columns], term.by_unit)
        agreement.append(max((departure * (pairs @ departure)).sum(), 0))
        variance.append(background[:, columns].var(axis=0).sum())

    names = list(dict.fromkeys(term.source for term in table.terms))
    source = np.array([names.index(term.source) for term in table.terms])
    shared = (np.bincount(source, agreement) / np.bincount(source))[source]
    relevance = _SHARED * shared + (1 - _SHARED) * np.array(agreement)
    # Half way between every column counting alike and every source counting alike.
    balance = (np.bincount(source, variance)[source] + 1e-3) ** -0.5
    squares = (relevance + _FLOOR * relevance.mean() + 1e-6) * balance
    return np.repeat(np.sqrt(squares / squares.mean()), [term.width for term in table.terms])


def _departure(deposits: np.ndarray, background: np.ndarray, by_unit: bool) -> np.ndarray:
    """Deposits' offsets from the background's mean, scaled so that all terms agree alike by chance."""
    if not by_unit:  # a few waves see a preferred middle as well as a preferred end
        deposits, background = (np.cos(np.pi * ranks * _WAVES) / _WAVES for ranks in (deposits, background))
    chance = np.linalg.norm(np.atleast_2d(np.cov(background.T)))
    return (deposits - background.mean(axis=0)) / np.sqrt(chance + 1e-4)
