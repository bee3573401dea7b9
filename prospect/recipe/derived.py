"""Layers whose evidence is derived from raw data."""

from typing import Literal

from prospect.recipe.inputs import FilePaths, Input, VectorInput


class Detectable(Input):
    detect: list[Literal["lineaments", "rings"]] = []
    """Structures to find in this layer."""


class ImagerySpec(Detectable):
    """Multispectral imagery: gives iron and hydroxyl alteration."""

    kind: Literal["imagery"]
    path: FilePaths


class SamplesSpec(VectorInput):
    """Point measurements, gridded."""

    kind: Literal["samples"]
    fields: list[str]
