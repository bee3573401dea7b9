"""Colours that stay distinct with any kind of colour blindness."""

import colorsys

from prospect.gis.cog import Colour

PRIORITY_COLOURS = (240, 240, 236), (254, 217, 142), (254, 153, 41), (204, 76, 2), (102, 37, 6)
SUPPORT_COLOURS = (240, 240, 236), (86, 180, 233), (230, 159, 0), (60, 60, 60)
_OKABE_ITO = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
)


def unit_colours(count: int) -> list[Colour]:
    """Past seven no set is safe for everyone, so further ones step in lightness as well as hue."""
    further = (
        colorsys.hls_to_rgb(index * 0.618 % 1, 0.3 + 0.17 * (index % 4), 0.5) for index in range(count)
    )
    return [*_OKABE_ITO, *((int(255 * r), int(255 * g), int(255 * b)) for r, g, b in further)][:count]
