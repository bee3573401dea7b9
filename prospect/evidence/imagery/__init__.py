"""Multispectral imagery as evidence: alteration, band ratios and masks."""

from prospect.evidence.imagery.layer import Imagery, imagery_grid

__all__ = ["Imagery", "imagery_grid"]
