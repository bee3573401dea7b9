"""From a layer's spec to the layer. A new kind of evidence is one module and one line here."""

from importlib import import_module

from prospect.evidence.layer import Layer
from prospect.gis.grid import Grid
from prospect.recipe.schema import DepositsSpec, LayerSpec

_KINDS = {
    "categories": ("categories", "open_categories"),
    "imagery": ("imagery", "Imagery"),
    "samples": ("samples", "Samples"),
    "structures": ("structures", "Structures"),
    "surface": ("surface", "Surface"),
}


def open_layer(
    name: str, spec: LayerSpec, grid: Grid, deposits: DepositsSpec | None = None, radius: float | None = None
) -> Layer:
    """Check a layer's inputs against the grid. No pixel is read.

    Imagery is blanked in the `workings` of `deposits`. `radius` is a saved model's, for densities.
    """
    if radius and spec.kind == "structures":
        spec = spec.model_copy(update={"radius": radius})
    module, opener = _KINDS[spec.kind]
    layer = getattr(import_module(f"prospect.evidence.{module}"), opener)(name, spec, grid)
    layer.facts = {"kind": spec.kind} | layer.facts
    if deposits and deposits.workings and spec.kind == "imagery":
        from prospect.evidence.workings import WithoutWorkings

        layer = WithoutWorkings(layer, deposits.workings, deposits.crs)
    if wanted := getattr(spec, "detect", None):
        from prospect.evidence.detected import WithDetection

        # On a finer grid than its own, a raster shows the creases of its interpolation as lines.
        factor = int(layer.facts["resolution"] / grid.cell_metres + 0.05)
        plain = spec.model_copy(update={"detect": []})
        searched = open_layer(name, plain, grid.coarser(factor), deposits) if factor > 1 else layer
        return WithDetection(layer, searched, wanted, radius)
    return layer
