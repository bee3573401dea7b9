"""Whether a model suits other ground."""

from collections.abc import Mapping, Sequence

import numpy as np

from prospect.errors import InputError
from prospect.evidence.store import Stored
from prospect.evidence.study_area import StudyArea
from prospect.model.trained import Model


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


def differences(model: Model, layers: Sequence[Stored], area: StudyArea, source: str) -> list[str]:
    """Notes on how this ground differs from that in training. Evidence of another kind is refused."""
    cells, notes = area.sample(20_000, np.random.default_rng(0)), []
    if not 0.5 <= area.grid.cell_metres / model.cell_metres <= 2:
        notes.append(
            f"The model was trained on {model.cell_metres:.0f} m cells and this grid has "
            f"{area.grid.cell_metres:.0f} m cells, so local detail may not mean the same."
        )
    for layer in layers:
        here = {f.name: (f, values) for f, values in zip(layer.features, layer.tiles.at(*cells), strict=True)}
        for name, seen in model.layers[layer.name].features.items():
            label = f"'{layer.name}_{name}'"
            if name not in here or bool(here[name][0].classes) != bool(seen.units):
                raise InputError(
                    f"{source}: the model needs {label}, but the layer gives {', '.join(here)}. "
                    "Use the same bands, fields and options as in training."
                )
            feature, values = here[name]
            values = values[~np.isnan(values)]
            if not len(values):
                raise InputError(f"{source}: {label} has no data in the study area. Check its file and CRS.")
            if seen.units:
                unseen = [unit for unit in feature.classes if unit not in seen.units]
                share = np.isin(feature.classes, unseen)[values.astype(int)].mean()
                problem = unseen and f"units that the model has never seen ({_some(unseen)})"
            else:
                share = seen.far_outside(values).mean()
                problem = (
                    share and f"values far outside the training range of {seen.low:.6g} to {seen.high:.6g}"
                )
            if share > 0.99:
                raise InputError(
                    f"{source}: {label} has only {problem}. Check that it is the same kind of evidence, "
                    "with the same names and units, as in training."
                )
            if problem:
                notes.append(f"{label} has {problem} on {share:.1%} of the ground; support.tif marks it.")
    return notes


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
