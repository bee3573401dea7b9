"""Whether a model suits other ground."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from prospect.errors import InputError
from prospect.evidence.categories import OUTSIDE
from prospect.evidence.layer import Feature
from prospect.evidence.naming import unit_key
from prospect.evidence.store import Stored
from prospect.evidence.study_area import StudyArea
from prospect.evidence.surroundings import surroundings
from prospect.gis.band_units import measures_differ
from prospect.gis.grid import Grid, Window
from prospect.model.terms import REACH, column_ranges
from prospect.model.trained import Model, SeenFeature, SeenLayer
from prospect.notes import note
from prospect.recipe.schema import Recipe

_CROWDED = 0.02  # of the training values' spread
_SMALLER = 0.9  # of the training area's side
_IN_A_CORNER = 0.25  # the share of its surroundings that a map has in the corner of a district
_WIDEST_MARGIN = 2500  # cells, unless training's own cells need more


def require_same_layers(model: Model, kinds: Mapping[str, str], source: str) -> None:
    """`kinds` gives the kind of each layer in the recipe `source`."""
    wanted = {name: layer.kind for name, layer in model.layers.items()}
    problems = [f"it lacks '{name}' ({kind})" for name, kind in wanted.items() if name not in kinds]
    for name, kind in kinds.items():
        if name not in wanted:
            problems.append(f"the model has no '{name}'")
        elif kind != wanted[name]:
            problems.append(f"'{name}' is {kind} but was {wanted[name]} in training")
    if problems:
        raise InputError(
            f"The layers of {source} do not match the model: {'; '.join(problems)}. "
            f"Give it exactly these layers: {', '.join(wanted)}."
        )


def as_in_training(model: Model, recipe: Recipe) -> Recipe:
    """Whether polygons are a whole map or separate bodies cannot be judged from a small part of them."""
    layers = dict(recipe.layers)
    for name, spec in layers.items():
        seen = model.layers[name].features.get("unit")
        if seen and spec.kind == "categories" and spec.complete is None:
            layers[name] = spec.model_copy(update={"complete": OUTSIDE not in seen.units})
    return recipe.model_copy(update={"layers": layers})


def ground_needed(model: Model, recipe: Recipe, grid: Grid) -> Window:
    """A grid smaller than the training area needs its surroundings. A larger has edges as that area had."""
    if REACH * grid.cell_metres * math.sqrt(grid.height * grid.width) > _SMALLER * model.reach:
        return grid.whole
    # Major lineaments are the longest on the grid, so they need as much ground as in training.
    ranks_lines = any("lineaments" in getattr(spec, "detect", ()) for spec in recipe.layers.values())
    metres = model.reach / REACH if ranks_lines else model.reach
    most = max(_WIDEST_MARGIN, math.ceil(1.5 * metres / model.cell_metres))
    window = surroundings(grid, recipe.layers, min(math.ceil(metres / min(grid.cell_size)), most))
    reach = math.ceil(model.reach / min(grid.cell_size))
    if math.prod(window.shape) < _IN_A_CORNER * math.prod(grid.whole.padded(reach).shape):
        remedy = "Use cells like those in training" if reach > most else "Give layers that reach further"
        note(
            f"The model weighs evidence up to {model.reach / 1000:,.1f} km from each cell, but little of "
            f"that ground is seen around this map, which can change the order of its targets. {remedy}."
        )
    return window


def spelt_as_in(model: Model, layer: Stored) -> Stored:
    """The layer with its units named as in training, where one map has GRANITE and the other Granite."""
    known = {
        unit_key(unit): unit for seen in model.layers[layer.name].features.values() for unit in seen.units
    }
    features = (
        replace(f, classes=tuple(known.get(unit_key(c), c) for c in f.classes)) for f in layer.features
    )
    return replace(layer, features=tuple(features))


def differences(model: Model, layers: Sequence[Stored], area: StudyArea, source: str) -> list[str]:
    """Notes on how this ground differs from that in training. Evidence of another kind is refused."""
    cells, notes = area.sample(20_000, np.random.default_rng(0)), []
    if not 0.5 <= area.grid.cell_metres / model.cell_metres <= 2:
        notes.append(
            f"The model was trained on {model.cell_metres:.0f} m cells and this grid has "
            f"{area.grid.cell_metres:.0f} m cells, so local detail may not mean the same."
        )
    knots = {
        (term.layer, term.feature): model.scaling.knots[columns.start]
        for term, columns in zip(model.terms, column_ranges(model.terms), strict=True)
        if term.kind == "raw"
    }
    for layer in layers:
        _require_same_settings(model.layers[layer.name], layer, source)
        here = {f.name: (f, values) for f, values in zip(layer.features, layer.tiles.at(*cells), strict=True)}
        for name, seen in model.layers[layer.name].features.items():
            label = f"'{layer.name}_{name}'"
            if name not in here or bool(here[name][0].classes) != bool(seen.units):
                raise InputError(
                    f"{source}: the model needs {label}, but the layer gives {', '.join(here)}. "
                    "Use the same bands, fields and options as in training. If they are, this ground has "
                    "none of those structures: map a larger area."
                )
            feature, values = here[name]
            values = values[~np.isnan(values)]
            if not len(values):
                raise InputError(f"{source}: {label} has no data in the study area. Check its file and CRS.")
            _require_same_measure(label, feature, seen, source)
            notes += _unfamiliar(label, feature, seen, values, source)
            if seen.units and "resolution" in layer.facts and any(map(str.isdecimal, seen.units)):
                notes.append(f"{label} has bare codes. Each is taken to mean the same unit as in training.")
            if feature.role == "value":
                notes += _crowded(label, values, knots[layer.name, name])
    return notes


def _require_same_settings(seen: SeenLayer, layer: Stored, source: str) -> None:
    for key, then in seen.settings.items():
        now = layer.facts.get(key)
        if _spaceless(now) != _spaceless(then):
            raise InputError(
                f"{source}: layer '{layer.name}' has {key} = {now!r}, but had {then!r} in training. "
                "Use the same options."
            )


def _spaceless(setting: object) -> str:
    return json.dumps(setting, sort_keys=True).replace(" ", "")


def _require_same_measure(label: str, feature: Feature, seen: SeenFeature, source: str) -> None:
    if seen.measure and measures_differ(feature.unit, seen.measure):
        fix = (
            "Use the same type of geometry: points, or lines and polygons."
            if feature.role == "density"
            else "Convert it or, if the two are one unit, give it the same name."
        )
        raise InputError(
            f"{source}: {label} is in {feature.unit} but was in {seen.measure} in training. {fix}"
        )


def _unfamiliar(
    label: str, feature: Feature, seen: SeenFeature, values: np.ndarray, source: str
) -> list[str]:
    if seen.units:
        unseen = [unit for unit in feature.classes if unit not in seen.units]
        share = np.isin(feature.classes, unseen)[values.astype(int)].mean()
        problem = unseen and f"units that the model has never seen ({_some(unseen)})"
    else:
        share = seen.far_outside(values).mean()
        problem = share and f"values far outside the training range of {seen.low:.6g} to {seen.high:.6g}"
    if share > 0.99:
        raise InputError(
            f"{source}: {label} has only {problem}. Check that it is the same kind of evidence, "
            "with the same names and units, as in training."
        )
    return [f"{label} has {problem} on {share:.1%} of the ground; support.tif marks it."] if problem else []


def _crowded(label: str, values: np.ndarray, knots: np.ndarray) -> list[str]:
    """Per cent in place of ppm, or kilometres for metres, falls inside a range that starts near zero."""
    low, high = np.quantile(values, [0.01, 0.99])
    usual = np.unique(knots)
    first, last = usual[[2, -3]] if len(usual) > 6 else usual[[0, -1]]
    if high - low >= _CROWDED * (last - first):
        return []
    return [
        f"{label} runs only from {low:.6g} to {high:.6g} here, and mostly from {first:.6g} to {last:.6g} in "
        "training, so the model sees it as flat. Check that its units are the same."
    ]


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
