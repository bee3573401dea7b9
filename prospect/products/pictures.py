"""A map reduced to a coloured image. The report, the printed map and the GIS styles all share its legend."""

from base64 import b64encode
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image

from prospect.gis.cog import Colour
from prospect.gis.grid import Grid
from prospect.products.maps import Map
from prospect.products.palette import DOUBT_RAMP, RANK_RAMP, VALUE_RAMP, WHITE

_SHADES = 61  # more would not be seen, and would swell the report


class Key(NamedTuple):
    """One class, or one stop of a ramp."""

    value: float
    colour: Colour
    label: str


@dataclass(frozen=True)
class Picture:
    map: Map
    values: np.ndarray
    grid: Grid  # of `values`; it may reach a little past the map's

    @classmethod
    def of(cls, source: Map, side: int) -> "Picture":
        return cls(source, *source.picture(side))

    @property
    def has_classes(self) -> bool:
        return bool(self.map.band.classes)

    @property
    def caption(self) -> str:
        band = self.map.band
        return f"{band.description} ({band.unit})" if band.unit else band.description

    @cached_property
    def keys(self) -> list[Key]:
        if self.has_classes:
            names, colours = zip(*self.map.band.classes.values(), strict=True)
            return list(map(Key, self.map.band.classes, colours, names))
        if self.map.name == "prospectivity":
            return [Key(*stop) for stop in RANK_RAMP]
        ramp = DOUBT_RAMP if self.map.name == "uncertainty" else VALUE_RAMP
        values = np.linspace(*_stretch(self.values), len(ramp))
        labels = _number_labels(values)
        labels[0] += " or less" * bool((self.values < values[0]).any())
        labels[-1] += " or more" * bool((self.values > values[-1]).any())
        return list(map(Key, values.tolist(), ramp, labels))

    @cached_property
    def shades(self) -> np.ndarray:
        """(n, 3) colours: the classes, or the ramp with its stops evenly spaced."""
        colours = np.array([key.colour for key in self.keys])
        if self.has_classes:
            return colours.astype(np.uint8)
        along = np.linspace(0, len(colours) - 1, _SHADES)
        channels = [np.interp(along, np.arange(len(colours)), channel) for channel in colours.T]
        return np.column_stack(channels).round().astype(np.uint8)

    @cached_property
    def image(self) -> Image.Image:
        """Nodata is white."""
        stops, blank = [key.value for key in self.keys], len(self.shades)
        index = np.interp(self.values, stops, np.linspace(0.5, blank - 0.5, len(stops)))
        index[np.isnan(self.values)] = blank
        colours = np.vstack([self.shades, WHITE]).astype(np.uint8)
        if len(colours) > 256:
            return Image.fromarray(colours[index.astype(int)])
        image = Image.fromarray(index.astype(np.uint8))
        image.putpalette(colours.tobytes())
        return image

    def data_url(self) -> str:
        """Classes and ranks are exact. Other values are only looked at, and JPEG makes them far smaller."""
        file, exact = BytesIO(), self.has_classes or self.map.name == "prospectivity"
        if exact:
            self.image.save(file, "png", compress_level=3)
        else:
            self.image.convert("RGB").save(file, "jpeg", quality=75)
        return f"data:image/{'png' if exact else 'jpeg'};base64,{b64encode(file.getvalue()).decode()}"


def _stretch(values: np.ndarray) -> tuple[float, float]:
    """The middle 96%, or else the whole range, so that a few extremes do not use up the ramp."""
    known = values[np.isfinite(values)].astype(float)
    if not known.size:
        return 0, 1
    low, high = np.quantile(known[:: known.size // 20_000 + 1], [0.02, 0.98])
    if low == high:
        low, high = known.min(), known.max()
    return low, (high if high > low else low + max(1, abs(low)))


def _number_labels(values: np.ndarray) -> list[str]:
    """With just enough decimals to tell the values apart."""
    span = float(np.ptp(values)) or 1
    if not 1e-4 < span < 1e9:
        return [f"{value:.4g}" for value in values]
    decimals = max(0, 1 - int(np.floor(np.log10(span / 2))))
    return [f"{value:z,.{decimals}f}" for value in values]
