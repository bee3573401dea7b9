"""Real districts, downloaded from their publishers with a recipe."""

import tomllib
from importlib.resources import files
from pathlib import Path

from prospect.errors import InputError, suggestion

REGISTRY = tomllib.loads((files(__name__) / "registry.toml").read_text("utf-8"))


def fetch_example(name: str, folder: str | Path) -> Path:
    """Download what the folder lacks of an example and return its recipe. No file is overwritten."""
    if name not in REGISTRY:
        raise InputError(f"There is no example '{name}'. {suggestion(name, REGISTRY)}")
    example, recipe = REGISTRY[name], Path(folder) / "recipe.toml"
    try:
        if recipe.exists() and not any((recipe.parent / file).exists() for file in example["files"]):
            raise InputError(f"{recipe} belongs to another project. Choose an empty folder.")
        recipe.parent.mkdir(parents=True, exist_ok=True)
        for file, source in example["files"].items():
            _fetch(example["url"] + source["path"], source["sha256"], recipe.parent / file)
        if not recipe.exists():
            recipe.write_bytes((files(__name__) / f"{name}.toml").read_bytes())
    except OSError as error:
        raise InputError(f"{folder} cannot be written ({error.strerror}). Choose another folder.") from None
    return recipe


def _fetch(url: str, sha256: str, file: Path) -> None:
    import pooch
    from requests import RequestException

    if file.exists() and pooch.file_hash(str(file)) != sha256:
        raise InputError(f"{file} is not the publisher's file. Move it away, or choose an empty folder.")
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, f"sha256:{sha256}", file.name, file.parent)
    except RequestException as error:
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise InputError(
            f"{url} could not be downloaded ({cause}). Check the connection and run this again, "
            f"or save that file as {file} yourself."
        ) from None
    except ValueError:
        raise InputError(
            f"{url} arrived with the wrong checksum and was discarded. A proxy or a login page may be "
            "in the way; try again on another network."
        ) from None
