"""What readers notice about an input on the way, gathered for whoever reports to the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from prospect.errors import without_credentials

_gathered: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def noting(notes: list[str]) -> Iterator[list[str]]:
    """Add to `notes`, once each, whatever is noted on this thread during the block."""
    token = _gathered.set(notes)
    try:
        yield notes
    finally:
        _gathered.reset(token)


def note(sentence: str) -> None:
    notes, sentence = _gathered.get(), without_credentials(sentence)
    if notes is not None and sentence not in notes:
        notes.append(sentence)
