"""Times packing against `zip -r`, and the refusal of bombs.

`cargo xtask measure-attachments` runs this with a release build.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

MIB = 2**20
ROUNDS = 5


def measure(*command, status=0):
    """Wall seconds, CPU seconds, peak MiB and the output of one run."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, ending, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(ending) == status, (command, output)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def report(label, runs):
    wall, cpu, memory, _ = min(runs)
    print(f"  {label:<18}{wall:8.3f} s {cpu:8.3f} s of CPU {memory:7.0f} MiB", flush=True)
    return wall


def inspect(path, *before, status=0):
    return measure(*before, os.environ["SCIENTIFIC_AGENT_BINARY"], "--json", "inspect", path, status=status)


def packing(scratch):
    """Real source code: the largest Python files of this environment, as far as the limits allow."""
    packages = next(path for path in map(Path, sys.path) if path.name == "site-packages")
    sources = sorted(packages.rglob("*.py"), key=lambda path: (-path.stat().st_size, path))
    size, chosen = 0, 0
    for source in sources[:512]:
        if size + source.stat().st_size > 40 * MIB:
            break
        target = scratch / "folder" / source.relative_to(packages)
        target.parent.mkdir(parents=True, exist_ok=True)
        size, chosen = size + shutil.copyfile(source, target).stat().st_size, chosen + 1
    ours, theirs = [], []
    for index in range(ROUNDS):
        ours.append(inspect(scratch / "folder"))
        theirs.append(measure("zip", "-qr", scratch / f"{index}.zip", scratch / "folder"))
    packed = json.loads(ours[0][3])["size"] / MIB, (scratch / "0.zip").stat().st_size / MIB
    print(f"A folder of {chosen} files and {size / MIB:.0f} MiB, packed to {packed[0]:.1f} MiB (zip: {packed[1]:.1f})")
    print(f"  {report('zip -r', theirs) / report('inspect', ours):.1f} times as fast")


def bombs(scratch):
    print("Archives that expand hugely, refused with the data segment capped at 256 MiB")
    for name, member, copies in [("overlap.zip", "zeros", 60_000), ("workbook.xlsx", "xl/sharedStrings.xml", 64)]:
        with zipfile.ZipFile(scratch / name, "w", zipfile.ZIP_DEFLATED) as writer:
            with writer.open(member, "w") as zeros:
                for _ in range(64):
                    zeros.write(bytes(MIB))
            writer.filelist *= copies
            if name.endswith("xlsx"):
                writer.writestr("[Content_Types].xml", "")
        report(name, [inspect(scratch / name, "prlimit", f"--data={256 * MIB}", status=2) for _ in range(ROUNDS)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        packing(Path(folder))
        bombs(Path(folder))
