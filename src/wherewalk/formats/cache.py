"""Where downloads and prepared streets are kept."""

import os
from pathlib import Path

from wherewalk.formats.write.output import PathLike


def cache_folder(given: PathLike | None = None) -> Path:
    """The folder that was ``given``, or that of ``WHEREWALK_CACHE``, or else the user's own."""
    from platformdirs import user_cache_path

    return Path(given or os.environ.get("WHEREWALK_CACHE") or user_cache_path("wherewalk"))
