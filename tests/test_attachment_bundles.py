"""Folders and archives through `inspect`: every limit at its edge and one past it, and what makes a solver."""

import os
import stat
import struct
import zipfile

import pytest

from attachment_helpers import ELF, LIMITS, MIB, archive, folder, inspect, refusal

PE = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I", 0x40) + b"PE\0\0"
MACH_O = struct.pack("<4I", 0xFEEDFACF, 0x0100000C, 0, 2)
SOLVER = {"README.md": "Run bin/solve.", "bin/solve": ELF}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_folder_may_reach_a_limit_and_not_pass_it(tmp_path, limit):
    profile = inspect(folder(tmp_path / "edge/study", LIMITS[limit](0)))
    assert (profile["type"], profile["source_kind"]) == ("directory_bundle", "directory")
    error = refusal(folder(tmp_path / "past/study", LIMITS[limit](1)))
    assert error["code"] == "ATTACHMENT_LIMIT"
    assert limit in error["message"] and ("file512" in error["message"] or "éé" in error["message"])
    assert "link the folder" in error["hint"].lower()
    assert inspect(tmp_path / "past/study", "--link")["bundle"]["files"] == len(LIMITS[limit](1))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda root: (root / "DATA.csv").touch(), "duplicate"),
        (lambda root: (root / "cafe\u0301").touch(), "duplicate"),
        (lambda root: (root / "a\\b").touch(), "backslash"),
        (lambda root: (root / os.fsdecode(b"caf\xe9")).touch(), "Unicode"),
        (lambda root: (root / "alias").symlink_to("data.csv"), '"study/alias" is a symbolic link'),
        (lambda root: os.mkfifo(root / "pipe"), '"study/pipe" is a special file'),
    ],
)
def test_an_unsafe_folder_is_refused(tmp_path, make, cause):
    root = folder(tmp_path / "study", {"data.csv": "x", "café": "x"})
    make(root)
    error = refusal(root)
    assert error["code"] == "ATTACHMENT_UNSAFE" and cause in error["message"]


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    root = folder(tmp_path / "study", {"open.csv": "x", "locked.csv": "x"})
    (root / "locked.csv").chmod(0)
    # The superuser reads anything until it gives that right up.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    error = refusal(root, through=as_user)
    assert error["code"] == "ATTACHMENT_UNREADABLE" and "locked.csv" in error["message"]


def test_what_is_no_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "empty").mkdir()
    assert refusal(tmp_path / "pipe.csv")["code"] == "ATTACHMENT_UNSAFE"
    assert refusal(tmp_path / "absent.csv")["code"] == "ATTACHMENT_UNREADABLE"
    assert "no files" in refusal(tmp_path / "empty")["message"]


def test_clutter_is_left_out_and_named(tmp_path):
    clutter = [".git/HEAD", ".DS_Store", "__MACOSX/._a", "src/__pycache__/a.pyc", "tools/pyvenv.cfg", "tools/lib/a.py"]
    clutter += ["Icon\r", ".env", "src/.env.local"]
    cluttered = folder(tmp_path / "one/study", {"src/a.py": "x"} | dict.fromkeys(clutter, "x"))
    (cluttered / "tools/python").symlink_to("lib")
    profile = inspect(cluttered)
    assert profile["sha256"] == inspect(folder(tmp_path / "other/study", {"src/a.py": "x"}))["sha256"]
    assert profile["notes"] == ["Left out: .DS_Store, .env, .env.local, .git, Icon, __MACOSX, __pycache__, tools."]


@pytest.mark.parametrize(
    ("files", "notes"),
    [
        ({"solver\\README.md": "Run it.", "solver\\bin\\": "", "solver\\bin\\solve": ELF}, []),
        ({"./": "", "./README.md": "Run it.", "./bin/solve": ELF}, []),
        ({".\\README.md": "Run it.", ".\\bin\\solve": ELF}, []),
        (SOLVER | {"Icon\r": ""}, ["Left out: Icon."]),
        (SOLVER | {"venv/pyvenv.cfg": "", "venv/lib/a.py": ""}, ["Left out: venv."]),
    ],
)
def test_a_zip_reads_alike_whatever_packed_it(tmp_path, files, notes):
    profile = inspect(archive(tmp_path / "solver.zip", files))
    assert (profile["type"], profile["notes"]) == ("solver_bundle", notes)
    assert [file["path"] for file in profile["bundle"]["listing"]] == list(SOLVER)


def test_an_environment_that_is_all_of_a_zip_stays(tmp_path):
    files = {"venv/pyvenv.cfg": "", "venv/lib/a.py": "", "__MACOSX/._venv": ""}
    assert inspect(archive(tmp_path / "venv.zip", files))["bundle"]["files"] == 2


def test_a_linked_folder_may_hold_only_links_that_stay_inside(tmp_path):
    root = folder(tmp_path / "study", {"images/a.png": "x"})
    (root / "images/latest.png").symlink_to("../images/a.png")
    assert inspect(root, "--link")["bundle"]["files"] == 1
    (tmp_path / "outside").touch()
    (root / "way-out").symlink_to("../outside")
    assert "way-out" in refusal(root, "--link")["message"]


@pytest.mark.parametrize("program", [ELF, PE, MACH_O], ids=["ELF", "PE", "Mach-O"])
def test_instructions_and_an_executable_make_a_solver(tmp_path, program):
    files = {"doc/USAGE.txt": "u" * (64 * 1024 + 1), "bin/solve": program}
    for path, source_kind in [
        (folder(tmp_path / "a", files), "directory"),
        (archive(tmp_path / "a.zip", files), "file"),
    ]:
        profile = inspect(path)
        assert (profile["type"], profile["source_kind"]) == ("solver_bundle", source_kind)
        assert profile["bundle"]["executables"] == ["bin/solve"]
        assert len(profile["bundle"]["readme"]["text"]) == 64 * 1024


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


NOT_SOLVERS = {
    "README": {"README.md": " \n"},
    "executable": {"bin/solve": "#!/bin/sh\n", "libsolve.so": ELF, "notes.exe": "MZ is a name"},
    '".." component': {"../outside": "x"},
    "absolute": {"/outside": "x"},
    "duplicate": {"readme.MD": "x"},
    '"../outside" is unsafe': {".\\..\\outside": "x"},
    '"/outside" is unsafe': {"./\\outside": "x"},
    '"C:/outside" is unsafe': {"C:\\outside": "x"},
    '"bin/solve" is a duplicate': {"./bin\\solve": "x"},
    "link": {link("alias"): "README.md"},
    "too many members": {f"mesh/{index}": "" for index in range(511)},
    "plugin manifest": {"plugin.yaml": "id: solver"},
    "dangerous expansion": {"zeros": bytes(50 * MIB)},
}


@pytest.mark.parametrize("reason", NOT_SOLVERS)
def test_the_card_says_what_prevents_a_solver(tmp_path, reason):
    profile = inspect(archive(tmp_path / "solver.zip", SOLVER | NOT_SOLVERS[reason]))
    assert profile["type"] == "zip_archive"
    [sentence] = profile["bundle"]["not_a_solver"]
    assert reason in sentence


def test_a_solver_may_reach_the_limits_of_members_and_expansion(tmp_path):
    files = SOLVER | {f"mesh/{index}": "" for index in range(509)}
    files["zeros"] = bytes(50 * MIB - sum(map(len, SOLVER.values())))
    assert inspect(archive(tmp_path / "solver.zip", files))["type"] == "solver_bundle"


def patch_directory(path, offset, layout, value):
    """Sets a field of the last member's entry in the central directory."""
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, content.rindex(b"PK\1\2") + offset, value)
    path.write_bytes(content)
    return path


def test_an_encrypted_member_prevents_a_solver(tmp_path):
    path = patch_directory(archive(tmp_path / "solver.zip", SOLVER | {"key": "x"}), 8, "<H", 1)
    assert inspect(path)["bundle"]["not_a_solver"] == ['"key" is encrypted.']


@pytest.mark.parametrize("name", ["data.csv", "study.folder.zip", "plain"])
def test_a_zip_is_an_archive_whatever_its_name(tmp_path, name):
    profile = inspect(archive(tmp_path / name, {"study/a.csv": "a,b\n1,2\n"}))
    assert (profile["type"], profile["source_kind"]) == ("zip_archive", "file")


def overlapping(path, member, copies, *others):
    """A small ZIP whose directory names the same 16 MiB of zeros again and again."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr(member, bytes(16 * MIB))
        writer.filelist *= copies
        for name in others:
            writer.writestr(name, "")
    return path


UNDER_256_MIB = ["prlimit", f"--data={256 * MIB}", "--cpu=5"]


def test_archives_that_expand_hugely_are_refused_without_expanding(tmp_path):
    bombs = [
        overlapping(tmp_path / "terabyte.zip", "zeros", 20_000),
        overlapping(tmp_path / "book.xlsx", "xl/sharedStrings.xml", 4, "[Content_Types].xml", "xl/workbook.xml"),
        patch_directory(archive(tmp_path / "past.zip", {"zeros": "0"}), 24, "<I", 256 * MIB + 1),
    ]
    for bomb in bombs:
        error = refusal(bomb, through=UNDER_256_MIB)
        assert error["code"] == "ATTACHMENT_LIMIT" and "dangerous expansion" in error["message"]
    assert inspect(patch_directory(bombs[-1], 24, "<I", 256 * MIB))["type"] == "zip_archive"


@pytest.mark.parametrize("padding", [MIB, 170 * MIB], ids=["100 times", "16 GiB"])
def test_the_limits_of_expansion(tmp_path, padding):
    def declaring(size):
        """Its members are never read, and what makes it large is a hole."""
        with zipfile.ZipFile(tmp_path / "large.zip", "w") as writer:
            writer.writestr("libfield.so", "")
            writer.filelist[0].file_size = size
            writer.start_dir += padding
        return tmp_path / "large.zip"

    def is_dangerous(size):
        found = inspect(declaring(size), status=2 if size > max(edge, 256 * MIB) else 0)
        return "dangerous expansion" in str(found)

    edge = min(100 * declaring(0).stat().st_size, 16 * 1024 * MIB)
    assert (is_dangerous(edge), is_dangerous(edge + 1)) == (False, True)


def test_the_limit_of_all_names_together(tmp_path):
    def with_names(*more):
        with zipfile.ZipFile(tmp_path / "names.zip", "w") as writer:
            writer.writestr("n" * 1024, "")
            writer.filelist *= 16 * 1024
            for name in more:
                writer.writestr(name, "")
        return tmp_path / "names.zip"

    assert inspect(with_names(), through=UNDER_256_MIB)["bundle"]["files"] == 16 * 1024
    assert "16 MiB" in refusal(with_names("x"), through=UNDER_256_MIB)["message"]


def test_a_member_that_hides_its_size_is_refused(tmp_path):
    path = patch_directory(archive(tmp_path / "liar.zip", {"README": bytes(16 * MIB)}), 24, "<I", 10)
    assert refusal(path, through=UNDER_256_MIB)["code"] == "ATTACHMENT_UNREADABLE"


def test_the_limit_of_members_that_are_listed(tmp_path):
    def with_members(count):
        with zipfile.ZipFile(tmp_path / "many.zip", "w") as writer:
            writer.writestr("same", "")
            writer.filelist *= count
        return tmp_path / "many.zip"

    assert inspect(with_members(100_000), through=UNDER_256_MIB)["bundle"]["files"] == 100_000
    assert "100000" in refusal(with_members(100_001), through=UNDER_256_MIB)["message"]
