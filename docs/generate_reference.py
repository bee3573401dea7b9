"""Run this to write recipe.md and recipe.schema.json from the recipe's schema."""

import json
from pathlib import Path
from typing import Any

from prospect.recipe.schema import Recipe

Node = dict[str, Any]

INTRODUCTION = """\
# Recipe reference

<!-- Written by docs/generate_reference.py. Edit prospect/recipe/ and run it again. -->

A recipe is one TOML file in UTF-8. Paths are relative to it, and lengths are metres. A map needs
`[deposits]` and one layer:

```toml
[deposits]
path = "occurrences.csv"
crs = "EPSG:4326"

[layers.magnetics]
kind = "surface"
path = "tmi.tif"
```

`prospect init FOLDER` drafts a recipe. [Input files](inputs.md) says how each file is read. For
completion in an editor that uses Taplo, copy [recipe.schema.json](recipe.schema.json) beside the
recipe and put `#:schema ./recipe.schema.json` on its first line.

A layer's name becomes part of file names, so it takes up to 64 letters, digits, spaces, `-` and `_`.
Two names may not differ only by case.
"""
_WORDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def _code(value: object) -> str:
    return f"`{json.dumps(value, ensure_ascii=False)}`"


def _accepts(node: Node) -> str:
    if "anyOf" in node:
        return " or ".join(_accepts(each) for each in node["anyOf"] if each.get("type") != "null")
    if "const" in node or "enum" in node:
        return ", ".join(map(_code, node.get("enum") or [node["const"]]))
    if "prefixItems" in node:
        return f"{len(node['prefixItems'])} numbers"
    if node.get("type") == "array":
        return f"list of {_accepts(node['items'])}"
    if node.get("type") == "object":
        names = node.get("propertyNames", {})
        return f"table with keys from {_accepts(names)}" if "enum" in names else "table"
    limits = " and ".join(f"{sign} {node[key]:,.12g}" for key, sign in _BOUNDS.items() if key in node)
    return f"{_WORDS.get(node.get('type', ''), 'table')} {limits}".strip()


def _sentence(node: Node) -> str:
    return " ".join(node.get("description", "").split()).replace("|", "\\|")


def _section(title: str, node: Node, hidden: set[str]) -> str:
    lines = [
        f"## {title}",
        "",
        _sentence(node),
        "",
        "| Key | Takes | Default | Meaning |",
        "|---|---|---|---|",
    ]
    required = node.get("required", ())
    for key, spec in sorted(node["properties"].items(), key=lambda item: item[0] not in required):
        if key not in hidden:
            default = "" if spec.get("default") in (None, [], {}) else _code(spec["default"])
            default = "required" if key in required else default
            lines.append(f"| `{key}` | {_accepts(spec)} | {default} | {_sentence(spec)} |")
    return "\n".join(lines) + "\n"


def pages() -> dict[str, str]:
    schema = Recipe.model_json_schema()

    def defined(reference: str) -> Node:
        return schema["$defs"][reference.rpartition("/")[2]]

    tables = {
        key: defined(option["$ref"])
        for key, spec in schema["properties"].items()
        for option in spec.get("anyOf", [spec])
        if "$ref" in option
    }
    (layer,) = schema["properties"]["layers"]["patternProperties"].values()
    sections = [INTRODUCTION, _section("Top level", schema, {*tables, "layers"})]
    sections += [_section(f"`[{key}]`", node, set()) for key, node in tables.items()]
    for kind, reference in layer["discriminator"]["mapping"].items():
        sections.append(_section(f'`[layers.NAME]` with `kind = "{kind}"`', defined(reference), {"kind"}))
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
    return {
        "recipe.md": "\n".join(sections),
        "recipe.schema.json": json.dumps(schema, indent=2, ensure_ascii=False) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
