"""Lineaments and rings, found in any single-band image."""
