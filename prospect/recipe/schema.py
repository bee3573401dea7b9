"""The recipe's tables and keys."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from prospect.recipe.derived import Detectable, ImagerySpec, SamplesSpec
from prospect.recipe.inputs import (
    CrsName,
    FilePath,
    FilePaths,
    Metres,
    Section,
    VectorInput,
    VectorKeys,
    listed,
)

MAX_LAYERS = 500
LayerName = Annotated[str, Field(pattern=r"^\w[\w -]{0,63}$")]  # it becomes part of file names
Fills = Annotated[list[FiniteFloat], BeforeValidator(listed, json_schema_input_type=float | list[float])]


class GridSpec(Section):
    """The map's cells. Without it, they are those of the first raster layer."""

    like: FilePath | None = None
    """A raster whose cells the map takes."""
    crs: CrsName | None = None
    """The map's CRS, with `resolution`. With `like`, the CRS of that file if it has none."""
    resolution: Metres | None = None
    """The side of a cell in metres, also when the CRS is in degrees or feet."""
    bounds: tuple[float, float, float, float] | None = None
    """West, south, east and north in the map's CRS."""
    area: FilePath | None = None
    """The study area: polygons or a mask raster, read in the map's CRS if it has none."""
    layer: str | None = None
    """The layer of `area`, in a file that has several."""
    where: str | None = None
    """Keep only the polygons of `area` that pass."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.like and (self.resolution or self.bounds):
            raise ValueError("`like` fixes the cells, so remove either it or `resolution` and `bounds`")
        if self.bounds and not (self.bounds[0] != self.bounds[2] and self.bounds[1] < self.bounds[3]):
            raise ValueError("`bounds` must be [west, south, east, north]")
        return self


class DepositsSpec(VectorInput):
    """Known deposits, as points or outlines."""

    weight: str | None = None
    """A column of sizes (tonnes, say). Larger deposits count for more, by the logarithm of their size."""
    workings: FilePath | None = None
    """Polygons of pits and dumps. Imagery inside them is kept out of training. `crs` applies here too."""


class LabelsSpec(VectorInput):
    """Labelled ground for `prospect classify`: polygons, lines, points or a raster."""

    field: str | None = None
    """The column that names the class. A raster needs none."""
    unlabelled: list[float] | None = None
    """Raster values that mean no label. Default: 0, unless the file marks that ground with nodata."""


class SurfaceSpec(Detectable):
    """Any continuous raster; each band is evidence."""

    kind: Literal["surface"]
    path: FilePaths
    """A raster. A glob or a list is a mosaic."""
    bands: list[Annotated[int, Field(ge=1)]] | None = Field(None, min_length=1)
    """The bands to use, counted from 1. Default: all."""
    nodata: Fills | None = None
    """Stored values that mean missing, besides the file's own. Default: found from the values."""


class CategoriesSpec(VectorKeys):
    """Map units, as polygons or a class raster."""

    kind: Literal["categories"]
    path: FilePaths
    """Polygons, or a class raster (a glob or a list is a mosaic)."""
    field: str | None = None
    """The column that names the unit, also in a raster's table. Without it, polygons are all one unit."""
    complete: bool | None = None
    """Whether ground between polygons is a gap and no unit. Default: if they fill 70% of their hull."""
    nodata: Fills | None = None
    """A class raster's codes that mean missing, besides the file's own. Default: found from the values."""


class StructuresSpec(VectorInput):
    """Anything whose nearness matters: faults, rings, intrusions."""

    kind: Literal["structures"]
    radius: Metres | None = None
    """The reach (a Gaussian's σ) of the density. Default: 1/80 of the grid's side, at least 2 cells."""
    split: str | None = None
    """A column whose values, such as major and minor, each get their own distance and density."""
    strikes: dict[LayerName, tuple[float, float]] = {}
    """Sets by strike, in degrees clockwise from grid north, such as `{ nw = [290, 340] }`."""
    intersections: bool = False
    """Add the density of crossings and junctions."""


LayerSpec = Annotated[
    SurfaceSpec | CategoriesSpec | StructuresSpec | ImagerySpec | SamplesSpec, Field(discriminator="kind")
]


class ModelSpec(Section):
    """How the SVM is tuned."""

    method: Literal["ensemble", "published"] = "ensemble"
    """`published` is the plain method: raw features, 1:1 background, accuracy on random folds, one SVM."""
    search: Literal["ipso", "pso", "dpso1", "dpso2", "qpso", "bat", "tsba", "ga", "grid", "random"] = "ipso"
    """The optimiser that searches C and gamma."""
    kernel: Literal["rbf", "poly", "linear", "mixed"] = "rbf"
    """The SVM's kernel."""
    solver: Literal["smo", "qpso", "pso"] = "smo"
    """What solves the SVM's dual problem."""
    particles: int | None = Field(default=None, ge=2, le=1000)
    """The size of the swarm. Default: set by the method."""
    iterations: int | None = Field(default=None, ge=1, le=1000)
    """The most moves that the swarm makes. Default: set by the method."""
    select_layers: bool = False
    """Let the search also choose which layers to use."""


def _holds_rows_of(layer: CategoriesSpec | StructuresSpec | SamplesSpec, deposits: DepositsSpec) -> bool:
    same_table = layer.path in (deposits.path, [deposits.path]) and layer.layer == deposits.layer
    return same_table and layer.where in (None, deposits.where)


class Recipe(Section):
    """One TOML file. Paths are relative to it, and lengths are metres."""

    format: Literal[1] = 1
    """The version of the recipe format."""
    title: str | None = None
    """Shown on maps and in the report. Default: the name of the recipe's folder."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same seed and inputs give the same map."""
    grid: GridSpec = Field(default_factory=GridSpec)
    deposits: DepositsSpec | None = None
    labels: LabelsSpec | None = None
    layers: dict[LayerName, LayerSpec] = Field(min_length=1, max_length=MAX_LAYERS)
    model: ModelSpec = Field(default_factory=ModelSpec)

    def for_classification(self) -> Self:
        """Imagery gives its bands, and water and vegetation may be classes, so they are not masked."""
        layers = {
            name: layer.for_classification() if layer.kind == "imagery" else layer
            for name, layer in self.layers.items()
        }
        return self.model_copy(update={"layers": layers})

    @model_validator(mode="after")
    def _deposits_are_not_evidence(self) -> Self:
        """A model that is shown the deposits finds them all, and validation cannot tell."""
        for name, layer in self.layers.items():
            if self.deposits and isinstance(layer, VectorKeys) and _holds_rows_of(layer, self.deposits):
                raise ValueError(
                    f"layer '{name}' holds the deposits themselves, so the map would only find them again. "
                    "Remove it, or keep other rows with `where`"
                )
        return self

    @model_validator(mode="after")
    def _workings_apply(self) -> Self:
        if (
            self.deposits
            and self.deposits.workings
            and all(x.kind != "imagery" for x in self.layers.values())
        ):
            raise ValueError(
                '`workings` masks only layers with kind = "imagery", and there is none. Remove it'
            )
        return self
