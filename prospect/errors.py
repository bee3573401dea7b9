"""The one error that users are meant to see."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_CUTS = [
    (r"\b(password|pwd)=[^\s;\"]+", r"\1=..."),  # in a database's connection string
    (r"([\"'])([\w/+]+://[^\s?\"']*)\?(?:(?!\1).)*\1(?!\w)", r"\1\2\1"),  # in quotes a query may hold spaces
    (r"(\w://|\bhttps?:/)[^/\s]*@", r"\1"),  # as a Path, a URL has lost one slash
    (r"((?:\w://|\bhttps?:/|/vsi\w)[^\s?\"']*)\?(?:[^\s\"']|'(?=[^\s,\]]))*", r"\1"),
    (r"(\.\w{2,5})\?[\w-]+=[^\s\"']*", r"\1"),  # GDAL often quotes a URL's last part alone
]


class InputError(ValueError):
    """A problem that the user can fix. The message names the file, the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


def without_credentials(text: str) -> str:
    """The text with the user name, password and query (where tokens live) cut from every URL."""
    for secret, kept in _CUTS:
        text = re.sub(secret, kept, text, flags=re.IGNORECASE)
    return text


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the near match to a mistyped word, or else lists the choices."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[near[0]]}'?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
