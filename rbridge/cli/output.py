"""Writing results: all of them or none, and never over earlier ones unasked."""

import os
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import pandas as pd
from filelock import FileLock

from rbridge.cli.record import RECORD, Record, fingerprint, read_record
from rbridge.cli.tables import as_tsv
from rbridge.core.errors import InputError, name_some

Content: TypeAlias = pd.DataFrame | str | bytes | Callable[[Path], None]  # the last writes the file itself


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


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class OutputFolder:
    """Holds the results of one run. Make it before the long work, with glob `patterns` for all it may write.

    With `overwrite`, every file that the earlier run's record lists is removed. Other files are left alone.
    """

    def __init__(self, path: Path, patterns: Iterable[str], record: Record, *, overwrite: bool) -> None:
        self.path, self._record, self._overwrite = path.expanduser(), record, overwrite
        self._aside = self.path / ".rbridge-partial"
        self._new, self._old, self._undoing = (self._aside / name for name in ("new", "old", "undoing"))
        try:
            nearest = next(place for place in (self.path, *self.path.absolute().parents) if os.path.lexists(place))
            TemporaryDirectory(dir=nearest, prefix=".").cleanup()
            if self._aside.exists():
                with self._alone():
                    self._settle()
        except OSError as error:
            raise self._unwritable(error) from None
        self._replaced(str(file.relative_to(self.path)) for pattern in patterns for file in self.path.glob(pattern))

    def write(self, files: Mapping[str, Content]) -> None:
        """Write the files and the record aside, then exchange them for the earlier results."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with self._alone():
                self._settle()
                try:
                    self._exchange(files)
                finally:
                    self._settle()
        except OSError as error:
            raise self._unwritable(error) from None

    def _exchange(self, files: Mapping[str, Content]) -> None:
        for name, content in files.items():
            _write(self._new / name, content)
        _write(self._new / RECORD, self._record.text({name: fingerprint(self._new / name) for name in files}))
        earlier = self._replaced(files)
        with _uninterrupted():  # the record leaves first and arrives last, so it never describes a mixture
            _move(earlier, self.path, self._old)
            _move([*files, RECORD], self._new, self.path)
        for emptied in {Path(name).parent for name in earlier} - {Path()}:
            with suppress(OSError):
                (self.path / emptied).rmdir()

    def _settle(self) -> None:
        """Clear what was set aside. An exchange that an error or a kill stopped halfway is undone first."""
        if (self._new / RECORD).exists():
            arrived = [name for name in self._listed(self._new) if not (self._new / name).exists()]
            _move([name for name in arrived if (self.path / name).exists()], self.path, self._new)
            (self._new / RECORD).replace(self._undoing)
        if self._undoing.exists():
            earlier = [str(file.relative_to(self._old)) for file in self._old.rglob("*") if not file.is_dir()]
            _move(sorted(earlier, key=RECORD.__eq__), self._old, self.path)
        shutil.rmtree(self._aside, ignore_errors=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Commands that share the folder take turns."""
        lock = self.path / ".rbridge-lock"
        with FileLock(lock):
            try:
                yield
            finally:
                with suppress(OSError):
                    lock.unlink()

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"Results cannot be written to {self.path}: {error.strerror}. Nothing there was changed.")

    def _listed(self, folder: Path) -> list[str]:
        """The outputs in that folder's record, but for any that would lie outside this one."""
        root = self.path.resolve()
        return [
            name
            for name in read_record(folder).get("outputs", ())
            if not (Path(name).is_absolute() or ".." in Path(name).parts)
            and (root / name).resolve().is_relative_to(root)
        ]

    def _replaced(self, names: Iterable[str]) -> list[str]:
        """The files that must make way for these."""
        root, wanted = self.path.resolve(), dict.fromkeys([RECORD, *self._listed(self.path), *names])
        taken = [name for name in wanted if os.path.lexists(root / name)]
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
