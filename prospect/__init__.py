"""Mineral prospectivity maps from imagery, geology and known deposits."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that `prospect --help` does not pay for NumPy, GDAL or scikit-learn.
_HOMES = {
    "InputError": "prospect.errors",
    "KernelSVC": "prospect.svm.estimators",
    "SwarmSVC": "prospect.svm.estimators",
    "SwarmSVR": "prospect.svm.estimators",
    "check": "prospect.pipeline.checking",
    "classify": "prospect.pipeline.classifying",
    "feature_stack": "prospect.pipeline.lazy",
    "predict": "prospect.pipeline.mapping",
    "run": "prospect.pipeline.mapping",
    "write_evidence": "prospect.pipeline.evidence",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "swarm":
        return import_module("prospect.swarm")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'prospect' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "swarm"]
