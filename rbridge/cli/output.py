"""Writing results: all of them or none, never over earlier ones unasked, and with text that stays text."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd

from rbridge.cli.record import RECORD, Record, fingerprint, read_record
from rbridge.core.errors import InputError, name_some

Content: TypeAlias = pd.DataFrame | str | bytes | Callable[[Path], None]  # the last writes the file itself

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell such as =SUM(A1)."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def as_tsv(table: pd.DataFrame) -> str:
    """The index is written only if it has a name."""
    flat = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
    return flat.map(_as_text).rename(columns=_as_text).to_csv(sep="\t", lineterminator="\n", index=False)


def _write(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content = as_tsv(content)
    if isinstance(content, str):
        content = content.encode(errors="replace")
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """If one move fails, the others are undone."""
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.replace(source)
        raise


class OutputFolder:
    """Holds the results of one run. Make it before the long work, with glob `patterns` for all it may write.

    With `overwrite`, every file that the earlier run's record lists is removed. Other files are left alone.
    """

    def __init__(self, path: Path, patterns: Iterable[str], record: Record, *, overwrite: bool) -> None:
        self.path, self._record, self._overwrite = path.expanduser(), record, overwrite
        try:
            nearest = next(place for place in (self.path, *self.path.absolute().parents) if os.path.lexists(place))
            TemporaryDirectory(dir=nearest, prefix=".").cleanup()
        except OSError as error:
            raise self._unwritable(error) from None
        self._replaced(str(file.relative_to(self.path)) for pattern in patterns for file in self.path.glob(pattern))

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"Results cannot be written to {self.path}: {error.strerror}. Nothing there was changed.")

    def _replaced(self, names: Iterable[str]) -> list[str]:
        """The files that must make way for these."""
        root = self.path.resolve()
        earlier = [
            name
            for name in read_record(self.path).get("outputs", ())
            if not (Path(name).is_absolute() or ".." in Path(name).parts)
            and (root / name).resolve().is_relative_to(root)
        ]
        taken = [name for name in dict.fromkeys([RECORD, *earlier, *names]) if os.path.lexists(root / name)]
        inputs = {Path(entry["path"]) for entry in self._record.inputs.values()}
        if kept := [name for name in taken if root / name in inputs or (root / name).is_dir()]:
            raise InputError(
                f"The results would replace {name_some(kept)}, an input or a folder. Choose another --out."
            )
        if taken and not self._overwrite:
            raise InputError(
                f"{self.path} already holds {name_some(taken, 3)}. Choose another --out, or add --overwrite."
            )
        return taken

    def write(self, files: Mapping[str, Content]) -> None:
        """Write the files and the record aside, then exchange them for the earlier results."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.path, prefix=".partial-") as scratch:
                new, old = Path(scratch, "new"), Path(scratch, "old")
                for name, content in files.items():
                    _write(new / name, content)
                _write(new / RECORD, self._record.text({name: fingerprint(new / name) for name in files}))
                earlier = self._replaced(files)
                with _uninterrupted():  # the record leaves first and arrives last, so it never describes a mixture
                    _move_all(
                        [(self.path / name, old / name) for name in earlier]
                        + [(new / name, self.path / name) for name in (*files, RECORD)]
                    )
        except OSError as error:
            raise self._unwritable(error) from None
        for emptied in {Path(name).parent for name in earlier} - {Path()}:
            with suppress(OSError):
                (self.path / emptied).rmdir()
