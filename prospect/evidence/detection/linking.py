"""Traces from every tile and scale, made into one set of lines. All coordinates are true metres."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial import KDTree

from prospect.evidence.detection.tracing import PARALLEL, STEP, WIDTH

_GAP = 24  # cells that a link may span
_OFFSET = 3  # cells by which linked ends may miss each other sideways, and more over a gap
_FEWEST = 3  # vertices


@dataclass(frozen=True)
class Traces:
    """Vertices, in order along each line."""

    line: np.ndarray  # counts up from 0
    points: np.ndarray  # x + iy, so that a product with a conjugate gives (along, aside)
    contrast: np.ndarray
    cell: np.ndarray  # the cell size at which each was found

    def select(self, index: np.ndarray, line: np.ndarray) -> Traces:
        return Traces(renumber(line), self.points[index], self.contrast[index], self.cell[index])

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Each line's first and last vertex."""
        sizes = np.bincount(self.line)
        return np.cumsum(sizes) - sizes, np.cumsum(sizes) - 1


def renumber(labels: np.ndarray) -> np.ndarray:
    return np.cumsum(np.diff(labels, prepend=labels[:1]) != 0)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(abs(vectors), 1e-12)


def _near_pairs(
    points: np.ndarray, cell: np.ndarray, reach: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of points within `reach` of the larger of their cells, each pair once, the finer first."""
    octave = np.round(np.log2(cell / cell.min()))
    groups = [np.flatnonzero(octave == value) for value in np.unique(octave)]
    plane = np.column_stack([points.real, points.imag])
    trees = [(group, KDTree(plane[group], balanced_tree=False, compact_nodes=False)) for group in groups]
    for (fine, fine_tree), (coarse, coarse_tree) in combinations_with_replacement(trees, 2):
        metres = reach * cell[coarse].max()
        if fine is coarse:
            yield tuple(fine[fine_tree.query_pairs(metres, output_type="ndarray").T])
        else:
            pairs = fine_tree.sparse_distance_matrix(coarse_tree, metres, output_type="ndarray")
            yield fine[pairs["i"]], coarse[pairs["j"]]


def _echoes(traces: Traces) -> np.ndarray:
    """(2, n) pairs of vertices on different lines that run side by side."""
    first, last = traces.ends
    index = np.arange(len(traces.line))
    before, after = np.maximum(index - 1, first[traces.line]), np.minimum(index + 1, last[traces.line])
    heading = _unit(traces.points[after] - traces.points[before])
    found = []
    for a, b in _near_pairs(traces.points, traces.cell, 0.95 * STEP):
        parallel = abs((heading[a] * heading[b].conj()).real) > PARALLEL
        a, b = a[parallel], b[parallel]
        offset = (traces.points[a] - traces.points[b]) * heading[b].conj() / traces.cell[b]
        beside = (abs(offset.imag) <= WIDTH) & (abs(offset.real) <= 0.6 * STEP)
        found.append(np.array([a, b])[:, beside & (traces.line[a] != traces.line[b])])
    return np.concatenate(found, axis=1)


def without_echoes(traces: Traces) -> Traces:
    """Where lines run together (one structure, seen from two tiles or scales) keep the best supported."""
    support = np.bincount(traces.line, traces.contrast)
    rank = np.argsort(np.argsort(-support, kind="stable"))[traces.line]
    a, b = _echoes(traces)
    strong, weak = np.where(rank[a] < rank[b], [a, b], [b, a])
    order = np.argsort(rank[strong], kind="stable")
    kept = [True] * len(rank)
    for winner, loser in zip(strong[order].tolist(), weak[order].tolist(), strict=True):
        if kept[winner]:
            kept[loser] = False
    index = np.flatnonzero(kept)
    run = renumber(traces.line[index] + index - np.arange(len(index)))
    long = np.bincount(run)[run] >= _FEWEST
    return traces.select(index[long], run[long])


def _partners(traces: Traces) -> list[int]:
    """For each end (2 × line, plus 1 for its last), the end that it faces, or -1."""
    first, last = traces.ends
    tip = np.column_stack([first, last]).ravel()
    inner = np.column_stack([np.minimum(first + 4, last), np.maximum(last - 4, first)]).ravel()
    points, cells = traces.points[tip], traces.cell[tip]
    outward = _unit(points - traces.points[inner])
    a, b = np.concatenate(list(_near_pairs(points, cells, _GAP)), axis=1)
    gap, cell = points[b] - points[a], np.maximum(cells[a], cells[b])
    along = (gap * _unit(outward[a] - outward[b]).conj()).real
    aside = np.maximum(abs((gap * outward[a].conj()).imag), abs((gap * outward[b].conj()).imag))
    spans = np.repeat(abs(traces.points[last] - traces.points[first]), 2)
    facing = ((outward[a] * outward[b].conj()).real < -PARALLEL) & (aside <= _OFFSET * cell + 0.15 * along)
    facing &= (along > 0) & (along <= np.minimum(spans[a], spans[b]))
    order = np.lexsort((b, a, along + 3 * aside))
    partner = [-1] * len(tip)
    for one, other in zip(a[order][facing[order]].tolist(), b[order][facing[order]].tolist(), strict=True):
        if partner[one] < 0 and partner[other] < 0:
            partner[one], partner[other] = other, one
    return partner


def linked(traces: Traces) -> Traces:
    """Join lines that continue one another across a gap or a tile's border."""
    partner = _partners(traces)
    first, last = traces.ends
    index: list[int] = []
    line: list[int] = []
    seen = [False] * len(first)
    # Free ends go first; what then remains are closed loops, which may start anywhere.
    for start in sorted(range(len(partner)), key=lambda end: partner[end] >= 0):
        end = start
        while end >= 0 and not seen[end // 2]:
            seen[end // 2] = True
            vertices = range(first[end // 2], last[end // 2] + 1)
            index += reversed(vertices) if end % 2 else vertices
            line += [start] * len(vertices)
            end = partner[end ^ 1]
    return traces.select(np.array(index), np.array(line))
