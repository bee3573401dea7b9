"""A recipe file read and checked, with every problem told at once."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from prospect.errors import InputError, suggestion
from prospect.recipe.schema import Recipe

# Comments and the other kinds of string are matched only so that quotes inside them are passed over.
_STRINGS = re.compile(
    "|".join(
        [
            "#.*",
            "'''(?s:.*?)'''",
            '"""(?s:.*?)"""',
            "'.*?'",
            r'"(?P<text>(?:\\\\|\\"(?=.*")|[^"\n])*+)"',
            "(?P<space>\u00a0)",  # as in text copied from a web page
        ]
    )
)
# Programs that write TOML use these escapes, and paths do not, so they keep their meaning.
_BACKSLASH = re.compile(r'(\\[\\"]|\\u[0-9a-fA-F]{4}|\\U000[0-9a-fA-F]{5})|\\')


def recipe_file(path: str | Path) -> Path:
    file = Path(path).absolute()
    return file / "recipe.toml" if file.is_dir() else file


def read_recipe(path: str | Path) -> Recipe:
    """The recipe in a TOML file, or in a folder's recipe.toml, with its paths made absolute."""
    file = recipe_file(path)
    if not file.exists():
        raise InputError(
            f"{file} does not exist. `prospect init FOLDER` drafts a recipe from a folder's files."
        )
    tables = _parse(file)
    tables.setdefault("title", file.parent.resolve().name)
    problems = list(_name_clashes(tables.get("layers")))
    try:
        recipe = Recipe.model_validate(tables, context={"folder": file.parent})
    except ValidationError as error:
        problems += [_explain(each) for each in error.errors()]
    if problems:
        count = "a problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise InputError("\n  ".join([f"{file} has {count}:", *problems]))
    return recipe


def _parse(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error.strerror}). Check its permissions.") from None
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    try:
        return tomllib.loads(_STRINGS.sub(_as_meant, text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip()[:200] if place else ""
        hint = "Text goes in straight quotes, and each key and [table] may appear only once."
        raise InputError(f"{file} is not valid TOML: {error}{line and ': ' + line}\n{hint}") from None


def _as_meant(string: re.Match[str]) -> str:
    r"""Make "data\new\table.tif" the path that it looks like, not one with a newline and a tab."""
    if string["text"] is None:
        return " " if string["space"] else string[0]
    return '"' + _BACKSLASH.sub(lambda found: found[1] or r"\\", string["text"]) + '"'


def _name_clashes(layers: object) -> Iterator[str]:
    seen: dict[str, str] = {}
    for name in layers if isinstance(layers, dict) else ():
        if (first := seen.setdefault(name.casefold(), name)) != name:
            yield f"layers.{name}: differs from layers.{first} only by case. Rename one."


def _follow(location: tuple[int | str, ...]) -> tuple[list[str], list[str]]:
    """The keys of a location as the user wrote them, and the keys allowed beside the last."""
    schema = Recipe.model_json_schema()

    def resolved(node: dict[str, Any]) -> dict[str, Any]:
        node = next((each for each in node.get("anyOf", ()) if "$ref" in each), node)
        return schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node, keys, allowed = schema, [], []
    for part in location:
        if tagged := node.get("discriminator", {}).get("mapping", {}).get(part):
            node = resolved({"$ref": tagged})
        elif isinstance(part, str) and part != "[key]":
            keys.append(part)
            allowed = list(node.get("properties", ()))
            any_name: dict[str, Any] = next(iter(node.get("patternProperties", {}).values()), {})
            node = resolved(node.get("properties", {}).get(part, any_name))
    return keys, allowed


def _explain(error: ErrorDetails) -> str:
    keys, allowed = _follow(error["loc"])
    context, given = error.get("ctx", {}), error["input"]
    match error["type"]:
        case "extra_forbidden":
            problem = f"unknown key. {suggestion(keys[-1], allowed)}"
        case "missing":
            problem = "is required." if isinstance(error["loc"][-1], str) else "needs more values."
        case "union_tag_not_found":
            problem = 'needs a `kind`, such as kind = "surface".'
        case "union_tag_invalid":
            kinds = re.findall(r"'(.*?)'", context["expected_tags"])
            problem = f"unknown kind '{context['tag']}'. {suggestion(context['tag'], kinds)}"
        case "literal_error" if isinstance(given, str) and "'" in context["expected"]:
            choices = re.findall(r"'(.*?)'", context["expected"])
            problem = f"'{given}' is not known. {suggestion(given, choices)}"
        case "string_pattern_mismatch" if error["loc"][-1] == "[key]":
            problem = "a name takes up to 64 letters, digits, spaces, - and _, because it names files."
        case "model_type" | "model_attributes_type" | "dict_type":
            problem = f"must be a table: write [{'.'.join(keys)}] on a line, with its keys below."
        case "value_error":
            problem = f"{str(context['error']).rstrip('.')}."
        case _:
            problem = f"{error['msg'].removeprefix('Input ')}, but is {repr(given)[:80]}."
    return f"{'.'.join(keys) or 'recipe'}: {problem}"
