"""Layers whose evidence is derived from raw data."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from prospect.recipe.inputs import FilePath, FilePaths, Input, Metres, VectorInput

BandRole = Literal["blue", "green", "red", "nir", "swir1", "swir2", "aster5", "aster7", "aster8", "aster9"]
Masked = Literal["cloud", "shadow", "snow", "water", "dark", "vegetation"]
Ratio = Literal["iron_oxide", "hydroxyl", "ferrous", "ferric", "gossan", "aloh", "kaolin", "mgoh"]
FormulaName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class Detectable(Input):
    detect: list[Literal["lineaments", "rings"]] = []
    """Structures to find in this layer."""


class ImagerySpec(Detectable):
    """Multispectral imagery: gives iron and hydroxyl alteration."""

    kind: Literal["imagery"]
    path: FilePaths
    """A scene as delivered, a multiband file, or one file a band. Several scenes make a mosaic."""
    bands: dict[BandRole, Annotated[int, Field(ge=1)] | str] = {}
    """For plain files, each band's number, name or file name, such as `{ red = 3, nir = "B08.tif" }`."""
    sensor: Literal["tm", "etm", "oli", "sentinel2", "aster"] | None = None
    """Whose numbering band names such as B4 follow, where the files do not show it."""
    scale: float | None = Field(None, gt=0, allow_inf_nan=False)
    """For plain files: reflectance is the stored value × `scale` + `offset`. Default: from the file."""
    offset: float | None = Field(None, ge=-1, le=1)
    """For plain files, in reflectance: -0.1 for recent Sentinel-2 values."""
    alteration: list[Literal["iron", "hydroxyl"]] = ["iron", "hydroxyl"]
    """What to map by Crosta's method. `[]` turns it off."""
    ratios: list[Ratio] = []
    """Band ratios to add, each as `<name>_ratio`."""
    formulas: dict[FormulaName, Annotated[str, Field(max_length=500)]] = Field({}, max_length=50)
    """Your own band arithmetic, such as `{ ndvi = "(nir - red) / (nir + red)" }`."""
    reflectance: bool = False
    """Add the bands themselves."""
    mask: list[Masked] = list(get_args(Masked))
    """What to mask besides fill. `shadow` is that of cloud; `dark` is deep terrain shadow."""
    vegetation: float = Field(0.35, gt=0, le=1)
    """The NDVI above which ground is masked as vegetation."""
    exclude: FilePath | None = None
    """Polygons to mask too, such as young cover or farmland."""

    @model_validator(mode="after")
    def _gives_something(self) -> Self:
        if not (self.alteration or self.ratios or self.formulas or self.reflectance or self.detect):
            raise ValueError("with `alteration = []`, set `reflectance`, `ratios`, `formulas` or `detect`")
        return self

    def for_classification(self) -> Self:
        """Reflectance, with only cloud and its shadow masked. Keys that the recipe sets are kept."""
        usual = {"alteration": [], "mask": ["cloud", "shadow"], "reflectance": True}
        return self.model_copy(update={key: usual[key] for key in usual.keys() - self.model_fields_set})


class SamplesSpec(VectorInput):
    """Point measurements, gridded."""

    kind: Literal["samples"]
    fields: list[str] = Field(min_length=1, max_length=100)
    """The columns to grid."""
    transform: Literal["log", "clr", "none"] = "log"
    """`log` for assays, `clr` for centred log-ratios of all `fields`, `none` for signed values."""
    radius: Metres | None = None
    """How far a sample reaches; ground beyond it has no value. Default: from the samples' spacing."""
