"""Times profiling against pandas, packing against `zip -r`, and the refusal of bombs.

`cargo xtask measure-attachments` runs this with a release build. It needs 1.2 GiB of disk and 8 GiB of memory.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

from measuring import WORDS

MIB = 2**20
ROUNDS = 5
# Only the call is timed: Python's start and the import are not held against pandas.
PANDAS = """
import json, sys, time, pandas
start = time.perf_counter()
frame = pandas.read_csv(sys.argv[1], **json.loads(sys.argv[2]))
print(time.perf_counter() - start, len(frame), frame["x11"].mean())
"""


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


def mixed_row(generator):
    """A label, a date, a count and eight measurements of six digits, one in a hundred missing."""
    values = ("" if generator.random() < 0.01 else f"{generator.gauss(50, 20):.6g}" for _ in range(8))
    day = f"2024-{generator.randint(1, 12):02}-{generator.randint(1, 28):02}"
    return f"site_{generator.randrange(40)},{day},{generator.randrange(5000)},{','.join(values)}"


def full_precision_row(generator):
    """Eleven floats with all their 17 digits, as NumPy and pandas write them."""
    return ",".join(repr(generator.gauss(0, 1)) for _ in range(11))


def exponent_row(generator):
    """Eleven floats of seven digits and an exponent, as solvers write them."""
    return ",".join(f"{generator.gauss(0, 1) * 10 ** generator.randint(-8, 3):.6e}" for _ in range(11))


def count_row(generator):
    """Eleven small counts."""
    return ",".join(str(int(generator.expovariate(0.02))) for _ in range(11))


def logged_row(generator):
    """Two times that seldom repeat, two labels and seven short numbers."""
    times = (datetime(2024, 1, 1) + timedelta(seconds=generator.randrange(30_000_000)) for _ in range(2))
    labels = generator.choice("NY"), generator.choice(["open", "shut"])
    numbers = (f"{generator.expovariate(0.05):.{decimals}f}" for decimals in (0, 0, 1, 2, 2, 6, 6))
    return ",".join([*map(str, times), *labels, *numbers])


def text_row(generator):
    """A key, a sentence and a word in quotes, a boolean and seven floats of 15 digits, as R writes them."""
    sentence = " ".join(generator.choices(WORDS, k=8))
    numbers = ",".join(f"{generator.gauss(0, 1):.15g}" for _ in range(7))
    return f'"{generator.getrandbits(64):016x}","{sentence}","{generator.choice(WORDS)}",TRUE,{numbers}'


def spaced_row(generator):
    """Eleven floats in columns of 15 characters, as Fortran writes them."""
    return "".join(f"{generator.gauss(0, 100):15.6E}" for _ in range(11))


def regional_row(generator):
    """A local time and ten numbers with decimal commas, between semicolons."""
    moment = datetime(2024, 1, 1) + timedelta(seconds=generator.randrange(30_000_000))
    return f"{moment:%d.%m.%Y %H:%M};" + ";".join(f"{generator.gauss(50, 20):.2f}" for _ in range(10)).replace(".", ",")


# The separator, and what pandas must be told.
DIALECTS = {spaced_row: (" ", {"sep": r"\s+"}), regional_row: (";", {"sep": ";", "decimal": ","})}


def write_table(path, row, separator):
    """Twelve columns, of which the first is an id."""
    generator = random.Random(0)
    rows, written = [row(generator) for _ in range(120_000)], 0
    with path.open("w") as file:
        file.write(separator.join(f"x{index}" for index in range(12)) + "\n")
        while file.tell() < 1024 * MIB:
            chosen = enumerate(generator.sample(rows, 10_000), written)
            file.write("".join(f"{index}{separator}{line}\n" for index, line in chosen))
            written += 10_000


def profiling(scratch):
    for row in (mixed_row, full_precision_row, exponent_row, count_row, logged_row, text_row, *DIALECTS):
        separator, options = DIALECTS.get(row, (",", {}))
        write_table(scratch / "table.csv", row, separator)
        ours, theirs = [], []
        for _ in range(ROUNDS):
            ours.append(inspect(scratch / "table.csv"))
            _, cpu, memory, output = measure(sys.executable, "-c", PANDAS, scratch / "table.csv", json.dumps(options))
            theirs.append((float(output.split()[0]), cpu, memory, output))
        table, (_, rows, mean) = json.loads(ours[0][3])["table"], theirs[0][3].split()
        assert table["rows"] == int(rows) and abs(table["columns"][11]["mean"] - float(mean)) < 1e-9
        print(f"A CSV of 1 GiB and {table['rows']:,} rows. {row.__doc__}")
        print(f"  {report('pandas.read_csv', theirs) / report('inspect', ours):.1f} times as fast")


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
        # The table comes last: a child's peak memory counts that of this process when it started.
        for part in (packing, bombs, profiling):
            part(Path(folder))
