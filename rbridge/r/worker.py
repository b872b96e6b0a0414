"""The worker process: the only place where rpy2 is imported.

It runs under the runtime's Python, which may be older than the host's and has no rbridge. Requests and replies
are pickles of built-in types, on standard input and output. A value is a node, `(kind, payload, attributes)`.
"""

from __future__ import annotations

import importlib.metadata
import os
import pickle
import queue
import shutil
import sys
import threading
from pathlib import Path
from typing import Any, BinaryIO

_RETURNED_ATTRIBUTES = ("dim", "names")


class Converter:
    """Nodes to R objects and back."""

    def __init__(self, rinterface: Any) -> None:
        self.r = rinterface
        self.vectors: dict[str, Any] = {
            "double": (rinterface.FloatSexpVector, "d"),
            "integer": (rinterface.IntSexpVector, "i"),
            "logical": (rinterface.BoolSexpVector, "i"),
        }

    def to_r(self, node: Any) -> Any:
        kind, payload, attributes = node
        if kind == "null":
            return self.r.NULL
        if kind == "list":
            value = self.r.ListSexpVector([self.to_r(item) for item in payload])
        elif kind == "character":
            value = self.r.StrSexpVector(payload)
        else:
            vector, code = self.vectors[kind]
            value = vector.from_memoryview(memoryview(payload).cast(code)) if payload else vector([])
        for name, attribute in attributes.items():
            value.do_slot_assign(name, self.to_r(attribute))  # in place: R's `attr<-` would copy the vector
        return value

    def from_r(self, value: Any) -> Any:
        if value.typeof == self.r.RTYPES.NILSXP:
            return "null", None, {}
        present = list(value.list_attrs())
        attributes = {key: self.from_r(value.do_slot(key)) for key in _RETURNED_ATTRIBUTES if key in present}
        if isinstance(value, self.r.ListSexpVector):
            return "list", [self.from_r(item) for item in value], attributes
        if isinstance(value, self.r.StrSexpVector):
            return "character", [text if isinstance(text, str) else None for text in value], attributes
        for kind, (vector, _) in self.vectors.items():
            if isinstance(value, vector):
                return kind, value.memoryview().tobytes("F") if len(value) else b"", attributes
        raise TypeError(f"R returned a {value.typeof!r}, which is not a vector or a list")


def _read_requests(source: BinaryIO, requests: queue.SimpleQueue[Any], scratch: str) -> None:
    """The pipe closes however the host ends, so this also stops an orphan in the middle of a fit."""
    try:
        while True:
            requests.put(pickle.load(source))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def main(scratch: str) -> None:
    source, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever C code prints must stay out of the replies
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(source, requests, scratch), daemon=True).start()

    from rpy2 import rinterface
    from rpy2.rinterface_lib import callbacks, embedded

    embedded.set_initoptions(("rbridge", "--quiet", "--no-save", "--no-restore", "--no-init-file"))
    rinterface.initr()
    callbacks.consolewrite_print = callbacks.consolewrite_warnerror = lambda text: None
    converter = Converter(rinterface)
    serve = rinterface.evalr(Path(__file__).with_name("serve.R").read_text(encoding="utf-8"))

    reply: Any = importlib.metadata.version("rpy2")
    while True:
        pickle.dump(reply, replies, protocol=4)
        replies.flush()
        action, node = requests.get()
        reply = converter.from_r(serve(action, converter.to_r(node)))


if __name__ == "__main__":
    main(sys.argv[1])
