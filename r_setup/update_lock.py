"""Solve runtime.toml and rewrite a platform's lock: `python r_setup/update_lock.py [PLATFORM]`."""

import asyncio
import sys

from rattler import BuildString, GenericVirtualPackage, PackageName, Version

from rbridge.r.install import lock_line, solve
from rbridge.r.specification import lock_path

# Solving for an old system keeps the lock usable on long-lived clusters.
OLDEST_SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "3.10", "__glibc": "2.17"},
    "osx": {"__unix": "0", "__osx": "11.0"},
}


def main(platform: str = "linux-64") -> None:
    oldest = OLDEST_SYSTEMS[platform.split("-")[0]]
    system = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0")) for name, version in oldest.items()
    ]
    lines = sorted(lock_line(record) for record in asyncio.run(solve(platform, system)))
    lock_path(platform).write_text("\n".join(["# name version build subdir format sha256", *lines, ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
