"""The files of statistics packages keep their labels, and those of arrays give up a table.

The files in `data/formats` hold made-up values. R's haven wrote those of SPSS and SAS, and netCDF4 wrote `station.nc`.
"""

import h5py
import numpy as np
import pandas
import pytest
import scipy.io

from attachment_helpers import inspect, read, refusal, types
from harness import ROOT
from test_models import estimate, record, step

FORMATS = ROOT / "tests/data/formats"
SEX = {"role": "category", "levels": {"1": "male", "2": "female"}}


def meanings(path, *options):
    return {it["name"]: it["meaning"] for it in inspect(path, *options)["table"]["columns"] if "meaning" in it}


def shapes(path):
    return {it["name"]: (it["shape"], it["is_tabular"]) for it in inspect(path)["variables"]}


@pytest.mark.parametrize("version", [114, 118])
def test_stata_keeps_its_labels_dates_and_missing_values(tmp_path, version):
    frame = pandas.DataFrame({"sex": [1, 2], "pain": [1, 3], "mass": [0.1, None], "note": ["é", "12"]})
    frame["day"] = frame["month"] = pandas.to_datetime(["1959-12-01", None])
    path = tmp_path / "a.dta"
    frame.to_stata(
        path,
        version=version,
        write_index=False,
        convert_dates={"day": "td", "month": "tm"},
        value_labels={"sex": {1: "male", 2: "female"}, "pain": {1: "none"}},
        variable_labels={"mass": "Dry mass"},
        **({"convert_strl": ["note"]} if version > 114 else {}),
    )
    assert read(path)[1] == [["1", "1", "0.1", "é", "1959-12-01", "1959-12-01"], ["2", "3", "", "12", "", ""]]
    assert meanings(path) == {"sex": SEX, "pain": {"levels": {"1": "none"}}, "mass": {"label": "Dry mass"}}
    path.write_bytes(path.read_bytes()[:300])
    assert refusal(path)["code"] == "ATTACHMENT_UNREADABLE"


@pytest.mark.parametrize("name", ["trial.sav", "trial.zsav"])
def test_spss_leaves_its_declared_codes_empty(tmp_path, name):
    names, rows = read(FORMATS / name)
    assert names == ["sex", "dose", "mass", "note", "day"]
    assert rows[:3] == [
        ["1", "1", "10.25", "é", "2024-02-29"],
        ["", "2", "", "007", ""],
        ["2", "3", "", "", "1959-12-31"],
    ]
    assert meanings(FORMATS / name)["sex"] == SEX
    (tmp_path / name).write_bytes((FORMATS / name).read_bytes()[:-60])
    assert refusal(tmp_path / name)["code"] == "ATTACHMENT_UNREADABLE"


def test_a_files_labels_begin_the_codebook(agent):
    inputs, said = {"data": str(FORMATS / "trial.sav")}, {"data": {"mass": {"units": "g"}}}
    state = estimate(agent, None, step("model.fit", formula="mass ~ dose"), inputs=inputs, codebook=said)
    codebook = state["contract"]["codebook"]["data"]
    assert codebook["mass"] == {"label": "Dry mass", "units": "g"} and codebook["dose"]["levels"]["3"] == "high"
    assert len(record(agent, state, "model.json")["terms"]) == 3 and "sex" not in codebook


def test_sas_keeps_its_labels_and_dates():
    assert read(FORMATS / "trial.sas7bdat")[1] == [
        ["0", "10.25", "é", "2024-02-29", "2024-02-29T09:30:00.250000"],
        ["-3", "", "007", "", ""],
    ]
    assert read(FORMATS / "trial.xpt")[1] == [["0", "10.25", "é", "2024-02-29"], ["-3", "", "007", ""]]
    assert meanings(FORMATS / "trial.xpt") == meanings(FORMATS / "trial.sas7bdat") == {"mass": {"label": "Dry mass"}}


def test_a_data_frame_of_r_is_a_table():
    profile = inspect(FORMATS / "frame.rds")
    assert profile["table"]["preview"] == [
        ["first", "3", "0.1", "2", "NA", "True", "1969-12-31", "2024-02-29T09:30:00.250000Z", "1.5"],
        ["second", "", "", "1", "é", "", "", "", "2"],
    ]
    assert types(profile)[3] == "text" and meanings(FORMATS / "frame.rds") == {"wait": {"units": "hours"}}
    assert read(FORMATS / "labelled.rds") == (["id", "sex"], [["1", "1"], ["2", ""], ["3", "2"]])
    assert meanings(FORMATS / "labelled.rds") == {"sex": SEX}


def test_a_workspace_of_r_offers_its_data_frames():
    path = FORMATS / "workspace.RData"
    assert shapes(path) == {"mice": ([3, 2], True), "long": ([2, 1], True), "fit": ([], False)}
    assert read(path, "{variable: mice}") == (["id", "diet"], [["1", "fat"], ["2", "chow"], ["3", "fat"]])
    assert "class" in refusal(path, "--table", "{variable: long}")["message"]
    assert '{variable: "mice"}' in refusal(path, "--table", "{variable: fit}")["hint"]
    assert read(FORMATS / "mice.rda") == read(path, "{variable: mice}")


def test_netcdf_is_unpacked_and_its_vectors_along_one_dimension_are_a_table(tmp_path):
    path = FORMATS / "station.nc"
    assert shapes(path)["field"] == ([3, 2, 2], False)
    names, rows = read(path, "{variable: rain}")
    assert dict(zip(names, zip(*rows, strict=True), strict=True)) == {
        "day": ("0", "1", "2"),
        "rain": ("0.1", "", "2.5"),
        "heat": ("280.5", "", "281"),
    }
    assert meanings(path, "--table", "{variable: rain}")["rain"] == {"label": "Daily rain", "units": "mm"}
    with scipy.io.netcdf_file(tmp_path / "old.nc", "w") as file:
        for dimension, length in [("site", 2), ("letter", 3), ("depth", 2)]:
            file.createDimension(dimension, length)
        file.createVariable("name", "c", ("site", "letter"))[:] = np.array([list("abc"), list("007")], "S1")
        file.createVariable("height", "d", ("site",))[:] = [1.5, 2]
        file.createVariable("salt", "d", ("depth",))[:] = [3, 4]
    names, rows = read(tmp_path / "old.nc", "{variable: height}")
    assert [dict(zip(names, row, strict=True)) for row in rows] == [
        {"name": "abc", "height": "1.5"},
        {"name": "007", "height": "2"},
    ]


def test_hdf5_gives_a_matrix_with_its_vectors_and_records_by_their_fields(tmp_path):
    path = tmp_path / "run.h5"
    with h5py.File(path, "w") as file:
        file["scan/counts"], file["scan/key"] = np.arange(6.0).reshape(3, 2), np.array([2**60 + 1, 2, 3])
        file["log"] = np.array([(1, 0.1, b"on"), (2, np.nan, b"off")], [("n", "i4"), ("v", "f4"), ("state", "S3")])
    assert inspect(path)["type"] == "file" and shapes(path)["scan/counts"] == ([3, 2], True)
    names, rows = read(path, "{variable: /scan/counts}")
    assert (names, rows[0]) == (["counts_1", "counts_2", "key"], ["0", "1", str(2**60 + 1)])
    assert read(path, "{variable: log}") == (["n", "v", "state"], [["1", "0.1", "on"], ["2", "", "off"]])
    path.write_bytes(path.read_bytes()[:500])
    assert inspect(path)["type"] == "file"


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_a_matrix_of_matlab_keeps_its_rows(tmp_path, version):
    path, matrix, vector = tmp_path / "fit.mat", np.array([[1.0, 2], [3, 4], [5, 6.5]]), np.array([[7.0, 8, np.nan]])
    if version == "5":
        scipy.io.savemat(path, {"X": matrix, "y": vector, "options": {"name": "abc"}}, do_compression=True)
        assert shapes(path)["options.name"] == ([1, 3], False)
    else:
        with h5py.File(path, "w", userblock_size=512) as file:
            file["X"], file["y"] = matrix.T, vector.T
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    assert read(path, "{variable: X}") == (["X_1", "X_2", "y"], [["1", "2", "7"], ["3", "4", "8"], ["5", "6.5", ""]])
