"""The templates of the report and the GIS files. Every value is escaped, so users' text stays text."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from prospect.products import palette

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # no escape can carry these

_TEMPLATES = Environment(
    loader=PackageLoader("prospect.products"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["palette"] = palette
_TEMPLATES.filters |= {
    "css": palette.css,
    "f": format,
    "figures": lambda value, digits=3: f"{float(f'{value:.{digits}g}'):z,.12g}",
}


def write_template(template: str, path: Path, **values: Any) -> None:
    text = _TEMPLATES.get_template(template).render(values)
    path.write_text(_NOT_XML.sub(" ", text), encoding="utf-8", newline="\n")
