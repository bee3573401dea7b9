"""A first recipe, drafted from the files in a folder."""

from pathlib import Path

from prospect.drafting.findings import NEEDED
from prospect.drafting.survey import survey
from prospect.drafting.writing import recipe_text
from prospect.errors import InputError

__all__ = ["draft_recipe", "open_needs"]


def draft_recipe(folder: str | Path) -> Path:
    """Write FOLDER/recipe.toml, with every guess marked. An existing recipe is never overwritten."""
    recipe = Path(folder).absolute() / "recipe.toml"
    if not recipe.parent.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds your data.")
    if recipe.exists():
        raise InputError(f"{recipe} already exists. Rename it if you want a new draft.")
    if not (findings := survey(recipe.parent)):
        raise InputError(f"{folder} holds no rasters, vector files or tables. Put your data there first.")
    text = recipe_text(findings, recipe.parent)
    try:
        with recipe.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"{recipe} cannot be written ({error.strerror}). Check the folder.") from None
    return recipe


def open_needs(recipe: Path) -> list[str]:
    """What the user must add before the draft can run."""
    lines = recipe.read_text(encoding="utf-8").splitlines()
    return [line.removeprefix(f"# {NEEDED}") for line in lines if line.startswith(f"# {NEEDED}")]
