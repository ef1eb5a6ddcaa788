"""Installs micromamba from conda-forge into the directory given. Debian 12 has no package of it."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def install_micromamba(prefix: str) -> None:
    records = await solve(
        ["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(install_micromamba(sys.argv[1]))
