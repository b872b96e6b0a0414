"""The pinned description of the R runtime, as kept in r_setup/."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout keeps it at the top.
SETUP_FOLDER = _PACKAGE / "r_setup" if (_PACKAGE / "r_setup").is_dir() else _PACKAGE.parent / "r_setup"


@cache
def specification() -> dict[str, Any]:
    return tomllib.loads((SETUP_FOLDER / "runtime.toml").read_text(encoding="utf-8"))


def lock_path(platform: str) -> Path:
    return SETUP_FOLDER / f"{platform}.lock"


@cache
def runtime_key() -> str:
    """Changes whenever the installed packages would."""
    locks = [path.read_text(encoding="utf-8") for path in sorted(SETUP_FOLDER.glob("*.lock"))]
    return hashlib.sha256("\n".join([*specification()["packages"], *locks]).encode()).hexdigest()[:10]
