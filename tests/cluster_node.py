"""A Dask scheduler or worker that stays on loopback: `python -m tests.cluster_node FOLDER [SCHEDULER]`."""

import asyncio
import socket
import sys
from pathlib import Path

LOOPBACK = "127.0.0.1"


def confine(set_attribute, report):
    """Refuse, and report, any address but loopback. Dask finds a host's IP by connecting to a public one."""

    def guarded(method):
        def call(self, address):
            if self.family != socket.AF_UNIX and address[0] != LOOPBACK:
                report(address)
                raise OSError(f"{address} is not loopback")
            return method(self, address)

        return call

    for name in ("bind", "connect", "connect_ex"):
        set_attribute(socket.socket, name, guarded(getattr(socket.socket, name)))


async def serve(folder, scheduler=None):
    from distributed import Scheduler, Worker

    options = {"host": LOOPBACK, "port": 0, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    node = Worker(scheduler, nthreads=1, local_directory=folder, **options) if scheduler else Scheduler(**options)
    async with node:
        print(node.address, flush=True)
        await node.finished()


if __name__ == "__main__":
    confine(setattr, lambda address: Path(sys.argv[1], "outside").write_text(str(address)))
    asyncio.run(serve(*sys.argv[1:]))
