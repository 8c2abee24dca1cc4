"""Reports what a job finds in its sandbox."""

import json
import os
import platform
from glob import glob
from importlib import import_module
from pathlib import Path


def opens(path: str, mode: int) -> bool:
    try:
        os.close(os.open(path, mode))
    except OSError:
        return False
    return True


import_module("pandas")
wanted = json.loads(Path("inputs/wanted.json").read_bytes())
# The sandbox may hide the list of devices, and still let a job open them.
devices = [f"/dev/nvidia{index}" for index in range(16)] + ["/dev/kfd", "/dev/dxg", *glob("/dev/dri/renderD*")]
report = {
    "python": platform.python_version(),
    "could_read": any(opens(path, os.O_RDONLY) for path in wanted["baits"]),
    "unset": [name for name in wanted["variables"] if name not in os.environ],
    "unseen": [path for path in wanted["paths"] if not os.path.exists(path)],
    "gpus": [device for device in devices if opens(device, os.O_RDWR)],
}
Path("outputs/report.json").write_text(json.dumps(report))
