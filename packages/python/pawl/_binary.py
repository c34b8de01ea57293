"""Finds the `pawl` program that came with this package."""

from __future__ import annotations

import functools
import os
import sysconfig
from pathlib import Path

from ._errors import PawlError

_NAME = "pawl.exe" if os.name == "nt" else "pawl"


def find() -> str:
    """It never searches PATH, where `pawl` may be another release, or another project's program."""
    return os.environ.get("PAWL_BINARY") or _shipped()


@functools.cache
def _shipped() -> str:
    from importlib import metadata

    try:
        files = metadata.distribution("pawl-boundary").files or []
    except metadata.PackageNotFoundError:
        files = []
    listed = [Path(str(file.locate())) for file in files if file.name == _NAME]
    # `pip install --target` moves the program without recording where.
    beside = Path(__file__).parent.parent / "bin" / _NAME
    for place in [*listed, beside, Path(sysconfig.get_path("scripts")) / _NAME]:
        if place.is_file():
            return str(place)
    why = "The `pawl` program that comes with pawl-boundary is missing. Install the wheel again, or set PAWL_BINARY."
    raise PawlError("misconfigured", why)
