"""What the tests of attachments share: `inspect`, and making folders and archives."""

import json
import struct
import subprocess
import zipfile

import openpyxl

from harness import BINARY

MIB = 2**20
ELF = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HH", 2, 0x3E)


def inspect(path, *options, through=(), status=0):
    """What `inspect` prints. `through` is a command that runs it under some restriction."""
    done = subprocess.run([*through, BINARY, "--json", "inspect", path, *options], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def refusal(path, *options, through=()):
    return inspect(path, *options, through=through, status=2)["error"]


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def archive(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return path


def path_of(size):
    """A path that has `size` bytes, but fewer characters, once the folder's name is before it."""
    start = "/".join(["é" * 100] * 4) + "/"
    return start + "x" * (size - len(f"study/{start}".encode()))


# By what a refusal says: the files of a folder named `study` that is at that limit, or `over` it.
LIMITS = {
    "512 files": lambda over: {f"file{index:03}": "x" for index in range(512 + over)},
    "50 MiB": lambda over: {"a": bytes(25 * MIB), "file512": bytes(25 * MIB + over)},
    "the limit is 32": lambda over: {"d/" * (30 + over) + "file512": "x"},
    "the limit is 1024": lambda over: {path_of(1024 + over): "x"},
}


def read(path, options=None):
    """The names and the first rows of the clean table."""
    table = inspect(path, *(["--table", options] if options else []))["table"]
    return [column["name"] for column in table["columns"]], table["preview"]


def types(profile):
    return [column["type"] for column in profile["table"]["columns"]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book
