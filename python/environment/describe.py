"""Prints this Python's version, and the paths that a sandbox must show for it to run."""

import contextlib
import importlib
import json
import platform
import sys
import sysconfig
from pathlib import Path

# A Python from conda, Homebrew or a cluster's modules loads these modules' libraries from folders of its own.
for module in ("bz2", "ctypes", "decimal", "hashlib", "lzma", "pyexpat", "sqlite3", "ssl", "uuid", "zlib"):
    with contextlib.suppress(ImportError):
        importlib.import_module(module)

mapped = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
paths = {Path(name).parent for name in mapped if ".so" in Path(name).suffixes}
paths |= {Path(sys.executable), Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("platstdlib"))}
outermost = sorted(str(path) for path in paths if paths.isdisjoint(path.parents))
print(json.dumps([platform.python_version(), outermost]))
