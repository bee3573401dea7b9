import sqlite3
from contextlib import closing, suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prospect.errors import InputError
from prospect.gis.where import keep_rows

TABLE = pd.DataFrame(
    {
        "metal": ["Cu", "cu ", "Au", "Cu-Au", None, "O'Neil"],
        "Size Class": [1, 2, 3, 4, 5, None],
        "code": ["07", "7", "x", "8", "9", "10"],
        "ppm": ["<5", "5", "12", "100", None, "7"],
        "worked": [True, False, True, False, False, False],
        "found": pd.to_datetime(["1990-01-01"] * 3 + ["2005-06-01"] * 3),
    }
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("metal == 'Cu'", [0, 1]),
        ('"METAL" = "Cu"', [0, 1]),
        ("metal = ‘Ｃu’", [0, 1]),
        ("metal <> 'Cu' AND metal IS NOT NULL", [2, 3, 5]),
        ("metal is null or metal == 'O''Neil'", [4, 5]),
        ("metal LIKE '%au'", [2, 3]),
        ("metal not like 'C_'", [2, 3, 4, 5]),
        ("metal in ['Au', 'Cu',]", [0, 1, 2]),
        ("`size class` not in (1, 2.0, '3')", [3, 4, 5]),
        ("1 < size_class <= 3", [1, 2]),
        ("size_class between 2 and 4 and not worked == true", [1, 3]),
        ("(metal == 'Au') | ~(size_class < 5e0) & (code != 10)", [2, 4]),
        ("code == 7", [0, 1]),
        ("code == '07'", [0]),
        ("ppm >= 5", [1, 2, 3, 5]),
        ("ppm > '20'", [3]),
        ("found > '2000-01-01'", [3, 4, 5]),
    ],
)
def test_spellings(where, rows):
    assert keep_rows(TABLE, where, "a.csv").index.tolist() == rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("metal == 'Zn'", r"keeps none of the 6 rows.*'Au' \(1\)"),
        ("metl == 'Cu'", "Did you mean 'metal'"),
        ("metal == Cu", "quotes around the text at «Cu»"),
        ("metal == 'Cu' or 'Au'", "needs a comparison"),
        ("metal > 3", "not a number"),
        ("metal.str.len() > 1", "needs a comparison"),
        ("print('ran')", "no column 'print'"),
        ("(" * 5000, "nesting"),
    ],
)
def test_mistakes(where, message):
    with pytest.raises(InputError, match=message):
        keep_rows(TABLE, where, "a.csv")


_TESTS = st.builds(
    "{} {} {}".format, st.sampled_from("ab"), st.sampled_from(["=", "<>", "<", ">="]), st.sampled_from("12b")
)
_FORMS = st.sampled_from(["{} AND {}", "{} OR {}", "NOT {} AND {}", "NOT ({} OR {})"])


@given(st.recursive(_TESTS, lambda inner: st.builds(str.format, _FORMS, inner, inner), max_leaves=6))
def test_logic_agrees_with_sqlite(where):
    table = pd.DataFrame([(a, b) for a in range(4) for b in range(4)], columns=["a", "b"])
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        expected = [row[0] for row in database.execute(f"select * from t where {where}")]
    kept = []
    with suppress(InputError):
        kept = keep_rows(table, where, "a.csv").index.tolist()
    assert kept == expected
