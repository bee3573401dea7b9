"""What a recipe asks of the bands: which bands that takes, and the features that result."""

from collections.abc import Sequence

import numpy as np

from prospect.errors import InputError
from prospect.evidence.imagery.crosta import Component
from prospect.evidence.imagery.formula import Formula
from prospect.evidence.imagery.masks import REASONS
from prospect.evidence.imagery.scene import Scene
from prospect.evidence.imagery.tables import GRADES, RATIOS, TARGETS, WAVELENGTHS, Target
from prospect.evidence.layer import Feature
from prospect.recipe.derived import ImagerySpec

_FOR_MASKS = {"blue", "green", "red", "nir", "swir1"}


def _require(scenes: Sequence[Scene], roles: set[str], product: str, key: str) -> None:
    for scene in scenes:
        if missing := [role for role in WAVELENGTHS if role in roles and role not in scene.sources]:
            raise InputError(
                f"{scene.name} cannot give {product}: it lacks the band(s) {', '.join(missing)}. "
                f"{scene.lacks + ' ' if scene.lacks else ''}Otherwise leave it out of `{key}`."
            )


class Products:
    def __init__(self, spec: ImagerySpec, scenes: Sequence[Scene]) -> None:
        shared = [role for role in WAVELENGTHS if all(role in scene.sources for scene in scenes)]
        if not shared:
            raise InputError(
                f"{scenes[0].name} and the scenes with it share no band. Give each its own layer."
            )
        no_blue = any(scene.sensor == "aster" for scene in scenes) or (
            "blue" not in shared and "green" in shared
        )
        self.targets: dict[str, Target] = {
            name: TARGETS[name].without_blue() if no_blue else TARGETS[name] for name in spec.alteration
        }
        self.bands = shared if spec.reflectance else []
        self.formulas = {f"{name}_ratio": Formula(RATIOS[name]) for name in spec.ratios}
        for name, target in self.targets.items():
            _require(scenes, set(target.roles), f"{name} alteration", "alteration")
        for name, formula in self.formulas.items():
            _require(scenes, formula.roles, f"{name} ({formula.text})", "ratios")
        taken = {
            "mask",
            *self.formulas,
            *self.bands,
            *self.targets,
            *(f"{name}_grade" for name in self.targets),
        }
        for name, text in spec.formulas.items():
            if name in taken:
                raise InputError(f"The imagery already gives a feature named '{name}'. Rename that formula.")
            self.formulas[name] = Formula(text)
            _require(scenes, self.formulas[name].roles, f"{name} ({text})", "formulas")
        wanted = _FOR_MASKS.union(
            self.bands,
            shared[:1],
            *(each.roles for each in self.targets.values()),
            *(each.roles for each in self.formulas.values()),
        )
        self.roles = [role for role in shared if role in wanted]
        self.components: dict[str, Component] = {}  # those of the targets that could be fitted

    @property
    def compares_bands(self) -> bool:
        return bool(self.targets or self.formulas)

    def features(self, alteration: Sequence[str]) -> tuple[Feature, ...]:
        return (
            *(Feature(name, "value", "standard deviations") for name in alteration),
            *(Feature(name, "value") for name in self.formulas),
            *(Feature(role, "value", "reflectance") for role in self.bands),
            *(Feature(f"{name}_grade", "display", classes=GRADES) for name in alteration),
            Feature("mask", "display", classes=REASONS),
        )

    @property
    def count(self) -> int:
        """How many features are values."""
        return len(self.components) + len(self.formulas) + len(self.bands)

    def derive(self, bands: np.ndarray) -> np.ndarray:
        values = np.empty((self.count, *bands.shape[1:]), np.float32)
        by_role, planes = dict(zip(self.roles, bands, strict=True)), iter(values)
        for component in self.components.values():
            component.score(bands, next(planes))
        for formula in self.formulas.values():
            next(planes)[:] = formula(by_role)
        for role in self.bands:
            next(planes)[:] = by_role[role]
        return values
