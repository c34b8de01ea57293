"""Labels for all the calls in a block, for code that does not make them itself, such as a framework's agent."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator, Mapping

_current: contextvars.ContextVar[Mapping[str, str] | None] = contextvars.ContextVar("pawl_labels", default=None)


@contextlib.contextmanager
def labelled(**labels: str) -> Iterator[None]:
    """Gives each call in the block these labels, which rules see as `labels.NAME`. Never take one from a model.

    Tasks that the block starts have them too. A thread has them only if it is given the context.
    """
    token = _current.set(labels_with(labels))
    try:
        yield
    finally:
        _current.reset(token)


def labels_with(own: Mapping[str, str] | None = None) -> dict[str, str] | None:
    """Those of the blocks around this code, with `own` laid over them."""
    return {**(_current.get() or {}), **(own or {})} or None
