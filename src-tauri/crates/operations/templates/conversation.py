import ast
import base64
import builtins
import io
import os
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any


class KeepDespiteAVariable(ast.NodeTransformer):
    """A cell may name a mask `keep`, and still call the function."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "keep":
            node.func.id = "_keep"
        return self.generic_visit(node)


def begin(packed: dict[str, str], roots: dict[str, str]) -> None:
    """A folder is stored as a ZIP, and `roots` says where in that it begins."""
    home, kept = Path(vars(builtins).setdefault("_home", Path.cwd())), dict[str, object]()
    # The cells may bind any of these names to something else.
    unpack, decode, remove, archive, stream = (
        zlib.decompress,
        base64.b64decode,
        shutil.rmtree,
        zipfile.ZipFile,
        io.BytesIO,
    )
    os.chdir(tempfile.mkdtemp())
    work = Path.cwd()
    (work / "outputs").mkdir()

    def give(inputs: dict[str, str]) -> None:
        remove(work / "inputs", ignore_errors=True)
        for name, path in inputs.items():
            target = work / "inputs" / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if not path:
                print(f"{name} was linked, and is left out. Put it at {target}, and go on.")
                continue
            content = unpack(decode(packed[path])) if path in packed else (home / path).read_bytes()
            if path in roots:
                archive(stream(content)).extractall(work / "unpacked")
                (work / "unpacked" / roots[path]).rename(target)
            else:
                target.write_bytes(content)

    def keep(name: str, value: object, *, low: object = None, high: object = None, units: str | None = None) -> None:
        kept[name] = value
        print(name, "=", value, *([] if low is None else [f"[{low}, {high}]"]), units or "")

    def restart() -> None:
        names: dict[str, Any] = globals()
        for name in set(names) - before:
            del names[name]

    before = set(globals())
    vars(builtins).update(give=give, keep=keep, _keep=keep, restart=restart, KEPT=kept)
    if shell := vars(builtins).get("get_ipython"):
        shell().ast_transformers.append(KeepDespiteAVariable())
