"""Row filters in Python's or SQL's spelling. They are parsed here and never run as code."""

import operator
import re
import unicodedata
from collections.abc import Callable
from fnmatch import translate
from typing import TypeAlias

import pandas as pd

from prospect.errors import InputError, suggestion
from prospect.gis.columns import find_column, folded
from prospect.gis.numerals import assays, numbers
from prospect.notes import note

MAX_DEPTH = 50
_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'(?:[^']|'')*'|[‘’][^‘’]*[‘’])|(?P<quoted>"(?:[^"]|"")*"|[“”][^“”]*[“”])|(?P<name>`[^`]+`)
    |(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w))|(?P<word>\w+)
    |(?P<sign>[=!<>]=|<>|&&|\|\||[=<>()\[\],&|~]))""",
    re.VERBOSE,
)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONSTANTS = {"true": 1.0, "false": 0.0}

Value: TypeAlias = pd.Series | str | float


def keep_rows(table: pd.DataFrame, where: str, path: str) -> pd.DataFrame:
    """The rows that pass. Text is compared ignoring case, outer spaces and a final full stop."""
    parser = _Parser(table, where, path)
    passed = parser.whole().to_numpy(bool)
    if not passed.any():
        present = " ".join(_describe(table[name]) for name in dict.fromkeys(parser.used))
        raise InputError(f'{path}: where = "{where}" keeps none of the {len(table)} rows. {present}')
    return table[passed]


def _describe(column: pd.Series) -> str:
    counts = column.value_counts()
    if pd.api.types.is_numeric_dtype(column) and len(counts) > 12:
        return f"'{column.name}' runs from {column.min():g} to {column.max():g}."
    listed = ", ".join(f"'{str(value)[:40]}' ({count})" for value, count in counts.head(12).items())
    return f"'{column.name}' holds {listed or 'nothing'}{', ...' if len(counts) > 12 else ''}."


class _Parser:
    """Recursive descent that gives each part's truth for every row as it goes."""

    def __init__(self, table: pd.DataFrame, where: str, path: str) -> None:
        self.table, self.where, self.path = table, where.strip(), path
        self.at = self.depth = 0
        self.used: list[str] = []

    def whole(self) -> pd.Series:
        passed = self._either()
        if self.at < len(self.where):
            raise self._expected("`and`, `or` or the end")
        return passed

    def _expected(self, wanted: str) -> InputError:
        rest = self.where[self.at :].strip()[:30]
        place = f"«{rest}»" if rest else "its end"
        return InputError(
            f'{self.path}: where = "{self.where[:200]}" needs {wanted} at {place}. '
            "Write it like: commodity == 'Cu' and `size class` in (1, 2)"
        )

    def _take(self, *spellings: str) -> str | None:
        token = _TOKEN.match(self.where, self.at)
        if token is None or (found := token[0].strip().lower()) not in spellings:
            return None
        self.at = token.end()
        return found

    def _need(self, *spellings: str) -> str:
        if found := self._take(*spellings):
            return found
        raise self._expected(f"`{spellings[0]}`")

    def _either(self) -> pd.Series:
        passed = self._both()
        while self._take("or", "|", "||"):
            passed = passed | self._both()
        return passed

    def _both(self) -> pd.Series:
        passed = self._negation()
        while self._take("and", "&", "&&"):
            passed = passed & self._negation()
        return passed

    def _negation(self) -> pd.Series:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self._expected(f"fewer than {MAX_DEPTH} levels of nesting")
        if self._take("not", "~"):
            passed = ~self._negation()
        elif self._take("("):
            passed = self._either()
            self._need(")")
        else:
            passed = self._test(self._value(first=True))
        self.depth -= 1
        return passed

    def _test(self, left: Value) -> pd.Series:
        if self._take("is"):
            negated = self._take("not")
            self._need("null", "none")
            passed = self._texts(left) == ""
        elif sign := self._take("==", "=", "!=", "<>"):
            negated, passed = sign if sign in ("!=", "<>") else None, self._equal(left, self._value())
        elif sign := self._take(*_ORDERS):
            return self._chain(left, sign)
        else:
            negated = self._take("not")
            passed = self._membership(left)
        return ~passed if negated else passed

    def _chain(self, left: Value, sign: str | None) -> pd.Series:
        passed = pd.Series(True, self.table.index)
        while sign:
            right = self._value()
            passed &= self._ordered(left, _ORDERS[sign], right)
            left, sign = right, self._take(*_ORDERS)
        return passed

    def _membership(self, left: Value) -> pd.Series:
        if self._take("like", "ilike"):
            return self._like(left, self._value())
        if self._take("between"):
            passed = self._ordered(left, operator.ge, self._value())
            self._need("and")
            return passed & self._ordered(left, operator.le, self._value())
        if not self._take("in"):
            raise self._expected("a comparison (==, !=, <, >, in, like, between or is null)")
        self._need("(", "[")
        passed = self._equal(left, self._value())
        while not self._take(")", "]"):
            self._need(",")
            if self._take(")", "]"):
                break
            passed |= self._equal(left, self._value())
        return passed

    def _value(self, first: bool = False) -> Value:
        token = _TOKEN.match(self.where, self.at)
        if token is None or token.lastgroup == "sign":
            raise self._expected("a column or a value")
        self.at, kind, word = token.end(), token.lastgroup, token[0].strip()
        if kind == "number":
            return float(word)
        inner = word if kind == "word" else word[1:-1].replace(word[0] * 2, word[0])
        # SQL puts column names in double quotes and Python puts text there; the side tells which.
        if kind == "text" or (kind == "quoted" and not first):
            return inner
        if kind == "word" and not first and folded(word) not in map(folded, self.table.columns):
            if word.lower() in _CONSTANTS:
                return _CONSTANTS[word.lower()]
            self.at = token.start()
            raise self._expected("quotes around the text")
        self.used.append(find_column(inner, self.table.columns, self.path))
        return self.table[self.used[-1]]

    def _texts(self, value: Value) -> pd.Series:
        column = pd.Series(value, self.table.index)
        if pd.api.types.is_float_dtype(column):
            column = column.astype("string").str.removesuffix(".0")
        return column.astype("string").fillna("").map(_comparable).astype("string")

    def _equal(self, left: Value, right: Value) -> pd.Series:
        same = self._texts(left) == self._texts(right)
        if all(isinstance(side, str) or _is_text_column(side) for side in (left, right)):
            if isinstance(left, pd.Series) and isinstance(right, str) and right and not same.any():
                hint = suggestion(right, left.dropna().astype(str).unique()[:1000])
                note(f"{self.path}: `where` names '{right}', but no row has that in '{left.name}'. {hint}")
            return same
        first, second = (
            pd.to_numeric(self._texts(side).replace(["true", "false"], ["1", "0"]), errors="coerce")
            for side in (left, right)
        )
        return same | (first == second).fillna(False)

    def _ordered(self, left: Value, order: Callable, right: Value) -> pd.Series:
        if any(isinstance(side, str) and not re.fullmatch(r"[-+]?[\d.]+", side) for side in (left, right)):
            first, second = self._texts(left), self._texts(right)
            return order(first, second) & (first != "") & (second != "")
        return order(self._sizes(left), self._sizes(right))

    def _sizes(self, value: Value) -> pd.Series:
        column = pd.Series(value, self.table.index)
        if _is_text_column(column) and self._texts(column).str.match("[<>≤≥]").any():
            values, below = assays(column, self.path)
            return values.mask(below, values.fillna(0) / 2)
        return numbers(column, self.path)

    def _like(self, left: Value, pattern: Value) -> pd.Series:
        if not isinstance(pattern, str):
            raise self._expected("a quoted pattern such as '%Cu%'")
        wildcards = {"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"}
        matcher = re.compile(translate("".join(wildcards.get(c, c) for c in _comparable(pattern))))
        return self._texts(left).map(lambda text: bool(matcher.match(text))).astype(bool)


def _comparable(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().rstrip(".").casefold()


def _is_text_column(value: Value) -> bool:
    return isinstance(value, pd.Series) and not pd.api.types.is_numeric_dtype(value)
