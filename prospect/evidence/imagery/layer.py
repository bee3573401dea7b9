"""The imagery layer: survey each scene, match them, fit Crosta's components, then read any window."""

from dataclasses import replace
from functools import partial

import numpy as np

from prospect.errors import InputError, without_credentials
from prospect.evidence.imagery.calibration import calibrated
from prospect.evidence.imagery.crosta import fit_component, graded
from prospect.evidence.imagery.finding import find_scenes
from prospect.evidence.imagery.ground import Derive, Ground, tile_rows, window_of
from prospect.evidence.imagery.masks import OUTSIDE, REASONS, SATURATED, bits
from prospect.evidence.imagery.moments import Moments
from prospect.evidence.imagery.mosaic import LEAST_CELLS, match_scenes
from prospect.evidence.imagery.products import Products
from prospect.evidence.imagery.scene import Scene
from prospect.evidence.layer import Layer
from prospect.gis.crs import crs_label
from prospect.gis.datasets import reading
from prospect.gis.grid import TILE, Grid, Window
from prospect.gis.polygons import Polygons
from prospect.gis.rasters import Raster
from prospect.recipe.derived import ImagerySpec
from prospect.workers import Workers

_FIT_REACH = 8192  # statistics come from this many cells around the map: all of any delivered scene
_LITTLE_CLOUD = 5  # per cent; bright ground alone is often reported as this much
_EVERY_REASON = bits(REASONS) | SATURATED
_HIDES_STRUCTURE = bits(["cloud", "shadow", "snow", "water"])


def _footprint(scenes: list[Scene]) -> Raster:
    rasters = [scene.raster for scene in scenes]
    return Raster(sum((each.files for each in rasters), ()), sum((each.sheets for each in rasters), ()))


def imagery_grid(spec: ImagerySpec) -> Grid:
    """The first scene's cells, north up, extended to cover every scene."""
    return _footprint(find_scenes(spec)).grid


def _survey(job: tuple[Ground, Window], tiles: list[Window]) -> tuple[Moments, np.ndarray]:
    """The moments of clear cells, and how many cells of the map's window have each mask code."""
    ground, mapped = job
    parts, counts = [], np.zeros(OUTSIDE, np.int64)
    with reading():
        for tile in tiles:
            bands, codes = ground.own(tile)
            parts.append(Moments.of(bands, codes))
            if part := tile.overlap(mapped):
                counts += [np.count_nonzero(codes[part.within(tile)] == code) for code in range(OUTSIDE)]
    return Moments.total(parts), counts


def _shares(counts: np.ndarray) -> dict[str, float]:
    return {
        reason: float(count / counts.sum())
        for reason, count in zip(REASONS, counts, strict=True)
        if count and reason != "clear"
    }


def _listed(shares: dict[str, float]) -> str:
    return ", ".join(f"{reason} {share:.0%}" for reason, share in shares.items() if share >= 0.005)


def _unscreened(scene: Scene) -> list[str]:
    """Only thick cloud can be told from the spectrum, so a cloudy scene needs its quality band."""
    if scene.quality or scene.date is None or scene.cloud_cover == 0:
        return []
    problem = "has no quality band, so thin cloud and cloud shadow cannot be masked"
    if (scene.cloud_cover or 0) > _LITTLE_CLOUD:
        raise InputError(
            f"{scene.name} is {scene.cloud_cover:.0f}% cloud and {problem}. Download the current product "
            "with its QA_PIXEL or SCL file. If your ground is clear, leave shadow out of `mask` instead."
        )
    return [f"{scene.name} {problem}. Look at it, and draw `exclude` polygons around any."]


def _one_band(place: int, bands: np.ndarray) -> np.ndarray:
    return bands[place : place + 1]


class Imagery(Layer):
    is_raster = True

    def __init__(self, name: str, spec: ImagerySpec, grid: Grid) -> None:
        super().__init__(name, grid)
        scenes = find_scenes(spec)
        _footprint(scenes).require_overlap(grid)
        reached = [
            (scene, window_of(grid, scene.grid)) for scene in scenes if scene.raster.coverage(grid) > 0
        ]
        scenes = [scene for scene, _ in reached]
        self.mapped = [window or scene.grid.whole for scene, window in reached]
        self.products = Products(spec, scenes)
        self.features = self.products.features(list(self.products.targets))
        self.files = list(dict.fromkeys(file for scene in scenes for file in scene.files))
        self.needs_values = not spec.detect
        # A clipped band still tells classes apart, but its contrast with another is false.
        enabled = bits([*spec.mask, "excluded"]) | SATURATED * self.products.compares_bands
        self.cloud_notes = [note for scene in scenes if "shadow" in spec.mask for note in _unscreened(scene)]
        self.delivered = [
            Ground(scene, self.products.roles, enabled, spec.vegetation, self._excluded(spec.exclude, scene))
            for scene in scenes
        ]
        self.facts = {
            "crs": crs_label(scenes[0].grid.crs),
            "resolution": round(scenes[0].grid.cell_metres, 2),
            "coverage": _footprint(scenes).coverage(grid),
            "formulas": {label: formula.text for label, formula in self.products.formulas.items()},
        }

    def _excluded(self, path: str | None, scene: Scene) -> Polygons | None:
        if path is None:
            return None
        from prospect.gis.vectors import read_features, require_overlap

        require_overlap(frame := read_features(path, self.grid), self.grid, path)
        polygons = Polygons(read_features(path, scene.grid).geometry.to_numpy(), 1, scene.grid)
        if not polygons:
            raise InputError(
                f"{path} has no polygons, so it excludes nothing. Convert its lines to polygons."
            )
        self.files += frame.attrs["files"]
        return polygons

    def prepare(self, workers: Workers) -> None:
        self.notes = list(self.cloud_notes)
        windows = [
            window.padded(_FIT_REACH).overlap(ground.scene.grid.whole) or window
            for ground, window in zip(self.delivered, self.mapped, strict=True)
        ]
        surveys = map(partial(self._survey_scene, workers), self.delivered, windows, self.mapped)
        grounds, moments, counts = zip(*surveys, strict=True)
        self._report_masks(grounds, counts)
        self._require_clear(sum(each.count for each in moments), sum(each[0] for each in counts))
        matches, apart = match_scenes(grounds, windows, moments, workers)
        self.grounds = [
            replace(ground, match=match if len(grounds) > 1 else None)
            for ground, match in zip(grounds, matches, strict=True)
        ]
        self.notes += [
            f"{grounds[index].scene.name} shares no clear ground with the other scenes, so it was matched to "
            "them on its overall brightness and contrast. If its edge shows a step, add one that overlaps."
            for index in apart
        ]
        self.reasons = [np.flatnonzero(np.r_[1, each[1:]]).tolist() for each in counts]
        self._fit(
            Moments.total([each.rescaled(*match) for each, match in zip(moments, matches, strict=True)])
        )

    def _survey_scene(
        self, workers: Workers, ground: Ground, window: Window, mapped: Window
    ) -> tuple[Ground, Moments, np.ndarray]:
        rows = tile_rows(ground.scene.grid, window)
        scene, notes = calibrated(ground.scene, self.products, rows, workers)
        self.notes += notes
        ground = replace(ground, scene=scene)
        moments, counts = zip(*workers.map("Surveying imagery", _survey, (ground, mapped), rows), strict=True)
        return ground, Moments.total(list(moments)), np.sum(counts, axis=0)

    def _report_masks(self, grounds: tuple[Ground, ...], counts: tuple[np.ndarray, ...]) -> None:
        self.facts["masked"] = shares = _shares(np.sum(counts, axis=0))
        self.facts["scenes"] = [
            {
                "name": without_credentials(scene.name),
                "sensor": scene.sensor,
                "date": scene.date,
                "level": scene.level,
                "masked": _shares(each),
            }
            | scene.facts
            for scene, each in zip((ground.scene for ground in grounds), counts, strict=True)
        ]
        if all(each[0] <= each.sum() / 2 for each in counts):
            self.notes.append(
                f"Most of layer '{self.name}' is masked ({_listed(shares)}). "
                "That ground is unknown, not unaltered. Add a clearer or drier scene to fill it."
            )

    def _require_clear(self, in_scenes: int, on_map: int) -> None:
        if not on_map:
            problem = "no clear ground on the map"
        elif self.products.targets and in_scenes < LEAST_CELLS:
            problem = f"only {in_scenes} clear cells, and alteration needs {LEAST_CELLS}"
        else:
            return
        masked = _listed(self.facts["masked"]) or "none"
        raise InputError(
            f"{self.delivered[0].scene.name} has {problem} (masked: {masked}). Use a clearer or drier "
            "scene that covers the map, check `bands` and `scale`, or relax `mask` and `vegetation`."
        )

    def _fit(self, moments: Moments) -> None:
        products = self.products
        products.components, failed = {}, []
        for name, target in products.targets.items():
            if component := fit_component(target, products.roles, moments):
                products.components[name] = component
            else:
                failed.append(
                    f"No principal component of {self.grounds[0].scene.name} sets {target.reflects} against "
                    f"{target.absorbs}, so it gives no {name} alteration. Check `bands`, or use `ratios`."
                )
        if failed and not products.count and self.needs_values:
            raise InputError(" ".join(failed))
        self.notes += failed
        self.facts["alteration"] = {name: component.facts for name, component in products.components.items()}
        self.features = products.features(list(products.components))

    def _mosaic(
        self, window: Window, derive: Derive, count: int, enabled: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell comes from the first scene in which it is clear."""
        parts = (
            replace(ground, enabled=ground.enabled & enabled).onto(self.grid, window, derive, count, reasons)
            for ground, reasons in zip(self.grounds, self.reasons, strict=True)
        )
        values, codes = next(parts)
        while codes.any() and (following := next(parts, None)):
            taken = (codes == OUTSIDE) | ((codes != 0) & (following[1] == 0))
            np.copyto(values, following[0], where=taken)
            np.copyto(codes, following[1], where=taken)
        return values, codes

    def read(self, window: Window) -> np.ndarray:
        wider = window.padded(1).overlap(window.snapped(TILE)) or window  # for the grades' median
        values, codes = self._mosaic(wider, self.products.derive, self.products.count, _EVERY_REASON)
        grades = (
            graded(scores, wider, component.grades)
            for scores, component in zip(values, self.products.components.values(), strict=False)
        )
        mask = np.where(codes == OUTSIDE, np.float32(np.nan), codes)
        return np.stack([plane[window.within(wider)] for plane in (*values, *grades, mask)])

    def brightness(self, window: Window) -> np.ndarray:
        """The band that structures are detected in. Vegetation and terrain shadow show them, so stay."""
        roles = self.products.roles
        place = roles.index("swir1") if "swir1" in roles else len(roles) - 1
        return self._mosaic(window, partial(_one_band, place), 1, _HIDES_STRUCTURE)[0][0]
