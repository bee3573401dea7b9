"""The one error that users are meant to see."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_URL = re.compile(r"(?P<scheme>\b[a-zA-Z][\w+]*://)(?:[^/\s]*@)?(?P<place>[^\s?'\"]*)(?:\?[^\s'\"]*)?")
_GDAL_OPTIONS = re.compile(r"(/vsi\w+)\?[^\s'\"]*")
_PASSWORD = re.compile(r"\b(password|pwd)=[^\s;\"]+", re.IGNORECASE)  # in a database's connection string


class InputError(ValueError):
    """A problem that the user can fix. The message names the file, the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


def without_credentials(text: str) -> str:
    """The text with the user name, password and query (where tokens live) cut from every URL."""
    return _URL.sub(r"\g<scheme>\g<place>", _GDAL_OPTIONS.sub(r"\1", _PASSWORD.sub(r"\1=...", text)))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the near match to a mistyped word, or else lists the choices."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[near[0]]}'?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
