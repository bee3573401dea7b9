"""Why the model scores ground as it does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prospect.evidence.layer import Feature
from prospect.evidence.store import Stored
from prospect.model.terms import columns_by_layer
from prospect.model.trained import Model
from prospect.model.training import TrainingSet

_ROWS = 4000
_STAND_INS = 24
_MOST_UNITS = 15


def response_curves(
    model: Model, data: TrainingSet, layers: Sequence[Stored], seed: int
) -> list[dict[str, Any]]:
    """The mean map value against each feature in its own units, with all other layers drawn at random."""
    rows, cols = (axis[:_ROWS] for axis in data.cells)
    sampled = {name: values[:, :_ROWS] for name, values in data.sampled.items()}
    ground = data.stack.at(rows, cols, sampled)
    model.scaling.apply(ground)
    ordered = np.sort(model.score.score_columns(ground)[0])
    others = ground[:, np.random.default_rng([seed, 4]).permutation(len(rows))]
    named, curves = {layer.name: layer for layer in layers}, []
    for name, columns in columns_by_layer(model.terms).items():
        mixed = others.copy()
        mixed[columns] = ground[columns]
        rank = np.searchsorted(ordered, model.score.score_columns(mixed)[0]) / len(ordered)
        layer = named[name]
        everywhere, at_deposits = (
            sampled[name],
            layer.tiles.at(data.deposits.rows, data.deposits.cols),
        )
        for feature, values, known in zip(layer.features, everywhere, at_deposits, strict=True):
            valid = ~np.isnan(values)
            if feature.name in model.layers[name].features and valid.any():
                curve = _curve(feature, values[valid], rank[valid], known[~np.isnan(known)])
                curves.append({"layer": name, "feature": feature.name, "unit": feature.unit} | curve)
    return curves


def _curve(feature: Feature, values: np.ndarray, rank: np.ndarray, deposits: np.ndarray) -> dict[str, list]:
    """For each bin or unit: its mean score, and its shares of the ground and of the deposits."""
    cuts = np.unique(np.quantile(values, [0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98]))
    cuts = np.arange(len(feature.classes) - 1) + 0.5 if feature.classes else cuts
    bins = np.searchsorted(cuts, values)
    counts = np.bincount(bins, minlength=len(cuts) + 1)
    found = np.bincount(np.searchsorted(cuts, deposits), minlength=len(counts)) / max(len(deposits), 1)
    score, middle = (np.bincount(bins, each, len(counts)) / np.maximum(counts, 1) for each in (rank, values))
    shown = np.flatnonzero(counts)
    if feature.classes:
        shown = shown[np.argsort(-(found + counts / len(values))[shown])][:_MOST_UNITS]
        shown = shown[np.argsort(-score[shown])]
    axis = (
        {"units": [feature.classes[code] for code in shown]}
        if feature.classes
        else {"values": middle[shown].tolist()}
    )
    shares = {"score": score, "ground": counts / len(values), "deposits": found}
    return axis | {key: share[shown].round(4).tolist() for key, share in shares.items()}


def leading_layers(model: Model, places: np.ndarray, ground: np.ndarray) -> list[list[str]]:
    """For each place, up to three layers whose replacement by ordinary ground lowers its score most.

    Both arrays are (columns, n) and scaled.
    """
    by_layer, own = columns_by_layer(model.terms), model.score.score_columns(places)[0]
    stand_ins, drops = ground[:, :_STAND_INS], []
    for columns in by_layer.values():
        mixed = places.repeat(stand_ins.shape[1], axis=1)
        mixed[columns] = np.tile(stand_ins[columns], places.shape[1])
        drops.append(own - model.score.score_columns(mixed)[0].reshape(len(own), -1).mean(axis=1))
    names = list(by_layer)
    return [
        [names[index] for index in np.argsort(-drop)[:3] if drop[index] > 0] for drop in np.transpose(drops)
    ]
