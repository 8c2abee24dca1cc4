import builtins
import subprocess
import tempfile
from pathlib import Path


def begin_r() -> None:
    """Each piece of R runs in a new Rscript, which takes up the variables and the packages of the one before."""
    folder, run, write, read = Path(tempfile.mkdtemp()), subprocess.run, Path.write_text, Path.read_bytes
    around = """
    local({
      at <- function(name) file.path(commandArgs(TRUE), name)
      keep <- function(name, value, low = NULL, high = NULL, units = NULL) {
        cat(name, "=", format(value, digits = 15), if (!is.null(low)) sprintf("[%g, %g]", low, high), units, "\\n")
      }
      if (file.exists(at("packages"))) {
        for (name in rev(readRDS(at("packages")))) suppressMessages(library(name, character.only = TRUE))
        load(at("variables"), globalenv())
      }
      options(device = function(...) png(at("figure-%03d.png"), width = 7, height = 5, units = "in", res = 100))
      for (statement in parse(at("cell.R"), encoding = "UTF-8")) {
        attach(list(keep = keep), name = "keeping", warn.conflicts = FALSE)
        result <- withVisible(eval(statement, globalenv()))
        detach("keeping")
        if (result$visible) print(result$value)
      }
      saveRDS(.packages(), at("packages"))
      save.image(at("variables"))
    })
    """
    write(folder / "around.R", around, "utf-8")

    def run_r(code: str) -> None:
        write(folder / "cell.R", code, "utf-8")
        done = run(["Rscript", folder / "around.R", folder], capture_output=True, text=True)
        print(done.stdout + done.stderr, end="")
        for figure in sorted(folder.glob("figure-*.png")):
            if display := vars(builtins).get("display"):
                display({"image/png": read(figure)}, raw=True)
            figure.unlink()
        done.check_returncode()

    vars(builtins).update(run_r=run_r)


begin_r()
