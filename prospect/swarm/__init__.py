"""Swarm optimisers and their baselines, on one search loop."""

from prospect.swarm.loop import METHODS, minimize

__all__ = ["METHODS", "minimize"]
