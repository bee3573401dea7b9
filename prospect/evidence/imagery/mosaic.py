"""Match scenes to one another, so that one set of loadings serves them all and leaves no seam."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from prospect.evidence.imagery.ground import Ground, tile_rows, window_of
from prospect.evidence.imagery.moments import Moments
from prospect.gis.datasets import reading
from prospect.gis.grid import Window
from prospect.workers import Workers

LEAST_CELLS = 50  # clear cells needed for any statistic
Match = tuple[np.ndarray, np.ndarray]  # each band's gain and offset
Overlaps = dict[tuple[int, int], Moments]  # the first scene's bands, where both are clear


def _overlap(grounds: Sequence[Ground], piece: tuple[int, int, list[Window]]) -> list[Moments]:
    one, other = grounds[piece[0]], grounds[piece[1]]
    parts = []
    with reading():
        for tile in piece[2]:
            (bands, codes), theirs = one.own(tile), other.nearest(one.scene.grid, tile)
            codes[np.isnan(theirs[0])] = 1
            parts.append((Moments.of(bands, codes), Moments.of(theirs, codes)))
    return [Moments.total(list(side)) for side in zip(*parts, strict=True)]


def _overlaps(grounds: Sequence[Ground], windows: Sequence[Window], workers: Workers) -> Overlaps:
    pieces = []
    for one, other in combinations(range(len(grounds)), 2):
        grid = grounds[one].scene.grid
        if (shared := window_of(grounds[other].scene.grid, grid)) and (
            shared := shared.overlap(windows[one])
        ):
            pieces += [(one, other, row) for row in tile_rows(grid, shared)]
    parts: dict[tuple[int, int], list[Moments]] = {}
    answers: list[list[Moments]] = workers.map("Matching scenes", _overlap, grounds, pieces) if pieces else []
    for (one, other, _), (ours, theirs) in zip(pieces, answers, strict=True):
        parts.setdefault((one, other), []).append(ours)
        parts.setdefault((other, one), []).append(theirs)
    totals = {pair: Moments.total(moments) for pair, moments in parts.items()}
    return {pair: moments for pair, moments in totals.items() if moments.count >= 2 * LEAST_CELLS}


def _onto(moments: Moments, reference: Moments) -> Match:
    varied = (moments.spread > 1e-6) & (reference.spread > 1e-6)
    gains = np.divide(reference.spread, moments.spread, out=np.ones(len(varied)), where=varied)
    return gains, reference.mean - gains * moments.mean


def match_scenes(
    grounds: Sequence[Ground], windows: Sequence[Window], moments: Sequence[Moments], workers: Workers
) -> tuple[list[Match], list[int]]:
    """Each scene's change onto the one with the most clear ground, and the scenes with no overlap to go by.

    Scenes join through their largest clear overlap with one that is already matched.
    """
    overlaps, bands = _overlaps(grounds, windows, workers), len(grounds[0].roles)
    order = sorted(range(len(grounds)), key=lambda index: -moments[index].count)
    same = np.ones(bands), np.zeros(bands)
    matches, apart = {order[0]: same}, []
    while waiting := [index for index in order if index not in matches]:
        links = [(done, new) for done, new in overlaps if done in matches and new not in matches]
        if links:
            done, new = max(links, key=lambda pair: overlaps[pair].count)
            matches[new] = _onto(overlaps[new, done], overlaps[done, new].rescaled(*matches[done]))
        else:
            new = waiting[0]
            matches[new] = (
                _onto(moments[new], moments[order[0]]) if moments[new].count >= LEAST_CELLS else same
            )
            apart.append(new)
    return [matches[index] for index in range(len(grounds))], apart
