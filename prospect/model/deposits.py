"""Known deposits as cells of the grid, with an account of every row that was dropped or merged."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from prospect.errors import InputError
from prospect.gis.grid import Grid
from prospect.gis.numerals import numbers
from prospect.gis.polygons import POINT, POLYGON, single_parts
from prospect.gis.vectors import read_features, require_overlap, rounding
from prospect.notes import note
from prospect.recipe.schema import DepositsSpec

LEAST_DEPOSITS = 5
MOST_DEPOSITS = 100_000
_CELLS_OF_AN_OUTLINE = 9
OUTSIDE, MERGED = "outside the study area", "merged with another in the same cell"

CellTest = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Deposits:
    """Usable deposits in the order of their cells, so the order of the file's rows does not matter."""

    shapes: np.ndarray  # in the grid's CRS
    numbers: np.ndarray  # each one's row in its file
    weights: np.ndarray
    rows: np.ndarray  # of every training cell: one for a point, a few for an outline
    cols: np.ndarray
    owners: np.ndarray  # the deposit of each cell, ascending
    dropped: list[dict]  # "row" and "reason", and "into" for the row that one was merged with

    def __len__(self) -> int:
        return len(self.shapes)


class DepositFile:
    def __init__(self, spec: DepositsSpec, grid: Grid, required: bool = True) -> None:
        """Deposits that are not `required` only label targets, so there may be few or none on the grid."""
        self.required = required
        self.path, self.grid = spec.path, grid
        frame = read_features(
            spec.path, grid, **spec.reader_keys(), columns=[spec.weight] if spec.weight else []
        )
        self.files = frame.attrs["files"]
        if required:
            self._require_precise(rounding(frame), len(frame))
            require_overlap(frame, grid, spec.path)
        self.unusable = [
            {"row": int(row), "reason": reason}
            for key, reason in (("unplaced", "no coordinates"), ("distant", OUTSIDE))
            for row in frame.attrs[key]
        ]
        sizes = numbers(frame[spec.weight], spec.path).to_numpy() if spec.weight else np.ones(len(frame))
        if (sizes < 0).any() or not (sizes > 0).any():
            raise InputError(f"{spec.path}: the `weight` column '{spec.weight}' must hold sizes above zero.")
        shapes = frame.geometry.to_numpy()
        several = shapely.get_dimensions(shapes) == POINT
        points, source = single_parts(shapes[several])
        index = np.r_[np.flatnonzero(~several), np.flatnonzero(several)[source]]
        shapes, shares = np.concatenate([shapes[~several], points]), sizes / np.bincount(index)
        # The first of those that share a cell stands for them all: the largest, whatever the rows' order.
        order = np.argsort(-shapely.area(shapes), kind="stable")
        self.shapes, self.sizes = shapes[order], shares[index[order]]
        self.numbers, self.is_weighted = frame.index.to_numpy()[index[order]], bool(spec.weight)

    def _require_precise(self, metres: float, count: int) -> None:
        """A few places can all be round by chance, or have been typed as a trial."""
        cells = metres / self.grid.cell_metres
        problem = (
            f"The coordinates in {self.path} are rounded to about {metres:,.0f} m, or {cells:,.0f} cells"
        )
        if cells > 20 and metres > 2000 and count > 2 * LEAST_DEPOSITS:
            raise InputError(f"{problem}. Export them with more digits, or raise [grid] `resolution`.")
        if cells > 3 and metres > 200:
            note(f"{problem}, so the model learns from ground beside the deposits.")

    def place(self, *tests: tuple[CellTest, str]) -> Deposits:
        """The deposits with a cell that passes every test. A test comes with its reason for dropping one."""
        rows, cols, owners = self._cells()
        on_grid = (rows >= 0) & (rows < self.grid.height) & (cols >= 0) & (cols < self.grid.width)
        reasons = np.full(len(self.shapes), OUTSIDE, object)
        rows, cols, owners = rows[on_grid], cols[on_grid], owners[on_grid]
        for test, reason in tests:
            reasons[owners] = reason
            passed = test(rows, cols)
            rows, cols, owners = rows[passed], cols[passed], owners[passed]

        placed, first = np.unique(owners, return_index=True)
        _, leaders, group = np.unique(rows[first] * self.grid.width + cols[first], True, True)
        kept = placed[leaders]
        reasons[placed] = MERGED
        into = {
            index: {"into": int(row)} for index, row in zip(placed, self.numbers[kept][group], strict=True)
        }
        dropped = self.unusable + [
            {"row": int(self.numbers[index]), "reason": reasons[index]} | into.get(index, {})
            for index in np.setdiff1d(np.arange(len(self.shapes)), kept)
        ]
        self._require_enough(len(kept), dropped)
        position = np.full(len(self.shapes), -1)
        position[kept] = np.arange(len(kept))
        order = np.argsort(position[owners], kind="stable")[np.count_nonzero(position[owners] < 0) :]
        weights = _weights(np.bincount(group, np.nan_to_num(self.sizes[placed])) * self.is_weighted)
        cells = rows[order], cols[order], position[owners[order]]
        return Deposits(
            self.shapes[kept], self.numbers[kept], weights, *cells, sorted(dropped, key=lambda d: d["row"])
        )

    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        centres = shapely.centroid(self.shapes)
        centres = np.where(
            shapely.intersects(self.shapes, centres), centres, shapely.point_on_surface(self.shapes)
        )
        # The nudge puts a point on a cell's edge in the same cell whatever CRS it came through.
        anchors = np.floor(np.array(self.grid.rowcol(*shapely.get_coordinates(centres).T)) + 1e-6).astype(int)
        cells, owners = [anchors], [np.arange(len(self.shapes))]
        large = shapely.area(self.shapes) > 4 * abs(self.grid.transform.determinant)
        for index in np.flatnonzero(large & (shapely.get_dimensions(self.shapes) == POLYGON)):
            cells.append(self._spread_over(self.shapes[index]))
            owners.append(np.full(cells[-1].shape[1], index))
        rows, cols = np.hstack(cells)
        return rows, cols, np.concatenate(owners)

    def _spread_over(self, outline: shapely.Geometry) -> np.ndarray:
        west, south, east, north = outline.bounds
        rows, cols = self.grid.rowcol([west, east], [north, south])
        axes = (np.unique(np.floor(np.linspace(first, last, 40))) for first, last in (rows, cols))
        cells = np.array(np.meshgrid(*axes, indexing="ij")).reshape(2, -1)
        cells = cells[:, shapely.contains_xy(outline, *self.grid.xy(*(cells + 0.5)))].astype(int)
        count = min(cells.shape[1], _CELLS_OF_AN_OUTLINE - 1)
        return cells[:, ((np.arange(count) + 0.5) * cells.shape[1] / max(count, 1)).astype(int)]

    def _require_enough(self, count: int, dropped: list[dict]) -> None:
        if count > MOST_DEPOSITS:
            raise InputError(
                f"{self.path} has {count:,} deposits in the study area, and the limit is {MOST_DEPOSITS:,}. "
                "Keep the significant ones with `where`."
            )
        if count < LEAST_DEPOSITS and self.required:
            lost = "".join(f"; {len(rows)} {reason}" for reason, rows in rows_by_reason(dropped).items())
            raise InputError(
                f"{self.path} gives only {count} usable deposit(s){lost}. "
                f"At least {LEAST_DEPOSITS} are needed. Add occurrences, loosen `where`, "
                "or widen the study area: without [grid] `area`, it is where every raster layer has data."
            )


def rows_by_reason(dropped: list[dict]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for entry in dropped:
        rows[entry["reason"]].append(entry["row"])
    return rows


def first_rows(rows: list[int]) -> str:
    return ", ".join(map(str, rows[:8])) + ", ..." * (len(rows) > 8)


def _weights(sizes: np.ndarray) -> np.ndarray:
    """1 for the median or an unknown size, and 0.5 more for each tenfold step, so that no giant rules."""
    known = sizes > 0
    typical = np.median(sizes[known]) if known.any() else 1
    return np.clip(1 + np.log10(np.where(known, sizes, typical) / typical) / 2, 0.25, 3)
