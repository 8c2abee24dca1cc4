import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CRATE = Path(globals().get("CRATE", Path.cwd()))
os.chdir(tempfile.mkdtemp())
Path("inputs").mkdir()
Path("outputs").mkdir()


def lay_out(inputs: dict[str, str]) -> None:
    """Fills inputs/ from the crate. A folder is stored there as a ZIP."""
    for name, path in inputs.items():
        target = Path("inputs", name)
        if not path:
            if not target.exists():
                raise FileNotFoundError(f"The crate leaves out {name}. Put it at {target.absolute()}, and go on.")
        elif not target.suffix and zipfile.is_zipfile(CRATE / path):
            folder = Path(tempfile.mkdtemp(dir="."))
            shutil.unpack_archive(CRATE / path, folder, "zip")
            first, *others = folder.iterdir()
            (first if first.is_dir() and not others else folder).rename(target)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CRATE / path, target)


def begin_step() -> None:
    """A step finds the outputs of earlier ones under inputs/."""
    shutil.copytree("outputs", "inputs", dirs_exist_ok=True)


def run(script: str) -> list[str]:
    begin_step()
    done = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(done.stdout)
    done.check_returncode()
    return sorted(os.listdir("outputs"))


def take(outputs: dict[str, str]) -> list[str]:
    begin_step()
    for name, path in outputs.items():
        Path("outputs", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CRATE / path, Path("outputs", name))
    return sorted(os.listdir("outputs"))
