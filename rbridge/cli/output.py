"""Writing results: whole or not at all, never over earlier ones unasked, and with text that stays text."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from rbridge.core.errors import InputError, name_some

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell such as =SUM(A1)."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


class OutputFolder:
    """Checked before the long work starts, for the `names` that will be written."""

    def __init__(self, path: Path, names: Iterable[str], *, overwrite: bool) -> None:
        self.path = path
        if not overwrite and (taken := [name for name in names if (path / name).exists()]):
            raise InputError(f"{path} already holds {name_some(taken)}. Choose another --out, or add --overwrite.")
        try:
            path.mkdir(parents=True, exist_ok=True)
            TemporaryDirectory(dir=path).cleanup()
        except OSError as error:
            raise InputError(f"Results cannot be written to {path}: {error.strerror}.") from None

    def write_text(self, name: str, text: str) -> None:
        with TemporaryDirectory(dir=self.path, prefix=".") as scratch:
            (Path(scratch) / name).write_text(text, encoding="utf-8", newline="")
            (Path(scratch) / name).replace(self.path / name)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        safe = table.map(_as_text).rename(index=_as_text, columns=_as_text)
        self.write_text(name, safe.to_csv(sep="\t", lineterminator="\n"))
