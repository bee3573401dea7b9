"""Point measurements, such as soil assays, gridded where there are samples and nowhere else."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numba import njit

from prospect.errors import InputError
from prospect.evidence.layer import Feature, Layer
from prospect.evidence.naming import feature_names
from prospect.evidence.sources import attach_features, require_metres
from prospect.gis.coarse import Coarse
from prospect.gis.fills import CERTAIN
from prospect.gis.grid import Grid, Window
from prospect.gis.polygons import single_parts
from prospect.gis.tables import assays, numbers
from prospect.recipe.derived import SamplesSpec
from prospect.workers import Workers

LEAST_SITES = 5
_MOST_LIMITS = 10  # more distinct negative values than this are measurements, not detection limits
_BINS = 12  # samples are pooled in squares, this many to the reach
_NODES = 24  # the surface is computed at least this many times along the reach
_UNITS = {"log": "log10", "clr": "centred log-ratio", "none": ""}


def _measurements(column: pd.Series, transform: str, path: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's values with a stand-in for those below detection, and which those are."""
    if transform == "none" and not column.astype("string").str.contains(r"[<>≤≥a-df-zA-DF-Z]").any():
        values = numbers(column, path).to_numpy(float)
        return np.where(np.isin(values, CERTAIN), np.nan, values), np.zeros(len(values), bool)
    found, flagged = assays(column, path)
    values, below = found.to_numpy(float, copy=True), flagged.to_numpy(bool, copy=True)
    if found[column.astype("string").str.match(r"\s*[-−]", na=False)].nunique() > _MOST_LIMITS:
        raise InputError(
            f"{path}: column '{column.name}' has too many different negative values for them to be detection "
            'limits. If they are measurements, set transform = "none" and leave no text in the column.'
        )
    below |= values == 0
    positive, measured = values[values > 0], np.sort(values[~below & (values > 0)])
    if not len(measured):
        raise InputError(
            f"{path}: column '{column.name}' has no value above detection. Drop it from `fields`."
        )
    limits = np.where(values[below] > 0, values[below], positive.min())
    # Half of an old, high limit would be a false anomaly where better assays show what lies under it.
    under = np.searchsorted(measured, limits)
    values[below] = np.minimum(limits / 2, np.where(under > 0, measured[under // 2], np.inf))
    return values, below


def _transformed(values: np.ndarray, transform: str) -> np.ndarray:
    if transform == "clr":
        return np.log(values) - np.log(values).mean(axis=0)
    return np.log10(values) if transform == "log" else values


def _spacing(sites: np.ndarray) -> float:
    """The usual gap between neighbouring sites; for a survey along lines, that between the lines."""
    from scipy.spatial import Delaunay, QhullError

    try:
        corners = sites[Delaunay(sites - sites.mean(axis=0)).simplices]
    except QhullError:  # one straight traverse, already in order
        return float(np.median(np.hypot(*np.diff(sites, axis=0).T)))
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    return float(np.median(longest))


@dataclass(frozen=True)
class _Surface:
    """Inverse-distance weights that fade to nothing at the reach (Franke and Nielson's Shepard weights)."""

    samples: np.ndarray  # row, col, a cell's height and width in metres there, value
    reach: float
    factor: int

    @classmethod
    def of(cls, sites: np.ndarray, values: np.ndarray, reach: float, grid: Grid) -> _Surface:
        # Pooling bounds the work, and keeps repeats and dense infill from outvoting their neighbours.
        table = pd.DataFrame(np.column_stack([sites, values]))
        x, y, means = table.groupby(list(np.floor(sites.T * _BINS / reach))).mean().to_numpy().T
        rows, cols = grid.rowcol(*grid.from_plane(x, y))
        samples = np.column_stack([rows, cols, *grid.cell_sides(rows, cols), means])
        return cls(samples, reach, max(1, int(reach / _NODES / max(grid.cell_size))))

    def read(self, window: Window, out: np.ndarray) -> None:
        nodes = Window(*(cells // self.factor for cells in window.snapped(self.factor))).padded(1)
        values = _interpolate(self.samples, self.reach, self.factor, *nodes)
        Coarse(values, self.factor, (nodes.row, nodes.col)).read(window, out)


@njit(cache=True, nogil=True, error_model="numpy")
def _interpolate(
    samples: np.ndarray, reach: float, factor: int, top: int, left: int, height: int, width: int
) -> np.ndarray:
    totals, weights = np.zeros((height, width)), np.zeros((height, width))
    for index in range(len(samples)):
        y, x = samples[index, 0] / factor - 0.5, samples[index, 1] / factor - 0.5
        down, across, value = samples[index, 2] * factor, samples[index, 3] * factor, samples[index, 4]
        softening = down * across / 6  # the mean squared distance within one cell
        for row in range(
            max(math.ceil(y - reach / down), top), min(math.ceil(y + reach / down), top + height)
        ):
            start = max(math.ceil(x - reach / across), left)
            stop = max(min(math.ceil(x + reach / across), left + width), start)
            total, weight = totals[row - top, start - left :], weights[row - top, start - left :]
            for step in range(stop - start):
                squared = ((row - y) * down) ** 2 + ((start + step - x) * across) ** 2
                share = max(reach - math.sqrt(squared), 0.0) ** 2 / (squared + softening)
                total[step] += share * value
                weight[step] += share
    return (totals / weights).astype(np.float32)


class Samples(Layer):
    def __init__(self, name: str, spec: SamplesSpec, grid: Grid) -> None:
        super().__init__(name, grid)
        self.spec, self.fields = spec, list(dict.fromkeys(spec.fields))
        if spec.transform == "clr" and len(self.fields) < 2:
            raise InputError(f'{spec.path}: a log-ratio needs two `fields` or more. Use transform = "log".')
        require_metres(self, spec.radius)
        frame = attach_features(self, spec.path, spec, self.fields, spec.radius or 0)
        shapes, owners = single_parts(frame.geometry.to_numpy())
        frame = frame.iloc[owners]
        if shapely.get_dimensions(shapes).any():
            raise InputError(f"{spec.path} holds lines or polygons, but samples are points. Use centroids.")
        self.sites = shapely.get_coordinates(grid.flatten(shapes))
        values, below = zip(
            *(_measurements(frame[f], spec.transform, spec.path) for f in self.fields), strict=True
        )
        self.values = _transformed(np.array(values), spec.transform)
        self.features = tuple(Feature(n, "value", _UNITS[spec.transform]) for n in feature_names(self.fields))
        self.facts |= {
            "samples": len(frame),
            "transform": spec.transform,
            "parts": sorted(feature_names(self.fields)) if spec.transform == "clr" else [],
            "fields": {},
        }
        for field, measured, censored in zip(self.fields, self.values, below, strict=True):
            self._check(field, ~np.isnan(measured), censored)

    def _check(self, field: str, known: np.ndarray, below: np.ndarray) -> None:
        if (count := len(self._distinct(known))) < LEAST_SITES:
            raise InputError(
                f"{self.spec.path} has '{field}' at {count} places, and a surface needs {LEAST_SITES}. "
                "Check `where` and `fields`; a log-ratio needs every field in each sample."
            )
        share = float(below[known].mean())
        self.facts["fields"][field] = {"samples": int(known.sum()), "below_detection": share}
        if share > 0.5:
            self.notes.append(f"{share:.0%} of '{field}' in layer '{self.name}' is below detection.")

    def _distinct(self, known: np.ndarray) -> np.ndarray:
        return np.unique(self.sites[known] @ [1, 1j]).view(float).reshape(-1, 2)

    def prepare(self, workers: Workers) -> None:
        self.surfaces, reaches = [], {}
        for field, values in zip(self.fields, self.values, strict=True):
            known = ~np.isnan(values)
            if (key := known.tobytes()) not in reaches:
                wanted = self.spec.radius or 1.25 * _spacing(self._distinct(known))
                reaches[key] = max(wanted, *self.grid.cell_size)  # a sample always reaches its own cell
            self.facts["fields"][field]["radius"] = round(reaches[key], 1)
            self.surfaces.append(_Surface.of(self.sites[known], values[known], reaches[key], self.grid))

    def read(self, window: Window) -> np.ndarray:
        values = np.empty((len(self.surfaces), *window.shape), np.float32)
        for surface, out in zip(self.surfaces, values, strict=True):
            surface.read(window, out)
        return values
