"""Several recipes in one command."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prospect.pipeline.mapping import run


@dataclass
class Outcome:
    name: str  # of its folder of results
    seconds: float = 0.0
    auc: float | None = None
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None


def run_batch(recipes: Sequence[Path], out: Path, **options: Any) -> list[Outcome]:
    """Run each recipe into its own folder in `out`, going on past any that fail."""
    outcomes = []
    for recipe, name in zip(recipes, _folder_names(recipes), strict=True):
        outcome, start = Outcome(name), time.perf_counter()
        try:
            result = run(recipe, out / name, **options)
            validation = result.metrics.get("validation", {})
            outcome.auc, outcome.notes = validation.get("auc"), result.notes + validation.get("verdict", [])
        except Exception as error:
            outcome.error = error.with_traceback(None)  # its frames hold the failed run's arrays
        outcome.seconds = time.perf_counter() - start
        outcomes.append(outcome)
    return outcomes


def _folder_names(recipes: Sequence[Path]) -> list[str]:
    """A recipe's file name, or its folder's if that is just recipe.toml. Namesakes add the folders above."""
    paths = [recipe.resolve() for recipe in recipes]
    parts = [[*path.parent.parts[1:], path.stem][: -1 if path.stem == "recipe" else None] for path in paths]
    names: list[str] = []
    for own in parts:
        rivals = ["\n".join(["", *other]).casefold() for other in parts if other != own]
        depth = 1
        while depth < len(own) and any(r.endswith("\n".join(["", *own[-depth:]]).casefold()) for r in rivals):
            depth += 1
        name = "-".join(own[-depth:]) or "recipe"
        taken = [earlier.casefold() for earlier in names]
        names.append(f"{name}-{len(names) + 1}" if name.casefold() in taken else name)
    return names
