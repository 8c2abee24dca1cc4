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


def lay_out(inputs: dict[str, str], roots: dict[str, str]) -> None:
    """Fills inputs/ from the crate. A folder is stored there as a ZIP, and `roots` says where in that it begins."""
    for name, path in inputs.items():
        target = Path("inputs", name)
        if not path:
            if not target.exists():
                raise FileNotFoundError(f"The crate leaves out {name}. Put it at {target.absolute()}, and go on.")
        elif path in roots:
            folder = Path(tempfile.mkdtemp(dir="."))
            with zipfile.ZipFile(CRATE / path) as archive:
                for member in archive.infolist():
                    member.filename = member.filename.replace("\\", "/")
                    archive.extract(member, folder)
            (folder / roots[path]).rename(target)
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
