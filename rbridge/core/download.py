"""The cache folder, and checksummed downloads into it."""

import os
from collections.abc import Callable
from pathlib import Path

from rbridge.core.errors import RBridgeError


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    named = os.environ.get("RBRIDGE_CACHE")
    return Path(named).expanduser().absolute() if named else user_cache_path("rbridge", appauthor=False)


def download(url: str, sha256: str, path: Path, failure: Callable[[str], RBridgeError]) -> Path:
    """Fetch `url` unless `path` already has this hash. Nothing else is kept. `failure` words the cause."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, downloader=pooch.HTTPDownloader(timeout=30))
    except (OSError, ValueError) as error:
        raise failure(_cause(error, path)) from error
    return path


def _cause(error: Exception, path: Path) -> str:
    if "SHA256" in str(error):
        return "its SHA-256 is not the pinned one"
    if not hasattr(error, "request"):  # which every error of the connection has
        return f"{path.parent} cannot be written; RBRIDGE_CACHE names another folder"
    response = getattr(error, "response", None)
    return type(error).__name__ if response is None else f"HTTP status {response.status_code}"
