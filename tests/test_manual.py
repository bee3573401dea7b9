"""The manual says what the product does."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import prospect
from tests.districts import make_district

ROOT = Path(__file__).parents[1]


def test_the_output_reference_lists_exactly_what_a_run_writes(tmp_path):
    out = prospect.run(make_district(tmp_path).recipe, tmp_path / "out").folder
    tables = re.findall(
        r"(?:^\|.*\n)+", (ROOT / "docs" / "outputs.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    files, columns, keys = (
        {name for row in table.splitlines() for name in re.findall("`(.+?)`", row.split("|")[1])}
        for table in tables
    )
    assert files == {
        path.name for path in out.iterdir() if path.is_file() and path.suffix not in (".qml", ".xml")
    }
    assert columns == set(pd.read_csv(out / "targets.csv").columns)
    assert keys == set(json.loads((out / "metrics.json").read_bytes()))


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_ci_runs_the_readmes_test_command():
    command = next(
        line for line in (ROOT / "README.md").read_text(encoding="utf-8").splitlines() if "pytest" in line
    )
    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8").splitlines()
