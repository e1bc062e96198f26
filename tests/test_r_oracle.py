"""The bridge to R loses nothing, since every comparison with R rests on it."""

import numpy as np
import pandas as pd
import pytest
from r_oracle import r_dataset, run_r


def test_a_frame_comes_back_exactly():
    frame = pd.DataFrame(
        {
            "a b": [0.1 + 0.2, -np.pi * 1e-300, np.nan, -np.inf],
            "factor": pd.Categorical(["z", None, "é", "z"], ["z", "unused", "é"]),
            "text": ["1", 'say "x"', None, "é"],
            "flag": pd.array([True, False, None, True], dtype="boolean"),
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
        }
    )
    value = run_r("list(d = d, levels = levels(d$factor), m = matrix(1:4, 2))", d=frame)
    np.testing.assert_array_equal(value["d"]["a b"], frame["a b"])
    np.testing.assert_array_equal(value["d"]["count"], [1, np.nan, 3, 4])
    assert value["d"]["factor"] == ["z", None, "é", "z"]
    assert value["d"]["text"] == ["1", 'say "x"', None, "é"]
    assert value["d"]["flag"] == [True, False, None, True]
    assert value["levels"] == ["z", "unused", "é"]
    assert value["m"] == [[1, 3], [2, 4]]


def test_a_data_set_keeps_its_levels_and_missing_values():
    housing = r_dataset("MASS", "housing")
    assert list(housing["Sat"].cat.categories) == ["Low", "Medium", "High"]
    assert housing["Freq"].sum() == 1681
    assert r_dataset("carData", "Chile")[["vote", "age"]].isna().sum().tolist() == [168, 1]


@pytest.mark.parametrize("code", ["library(absent)", "absent::f()", 'data(x, package = "absent")'])
def test_a_missing_package_skips(code):
    with pytest.raises(pytest.skip.Exception):
        run_r(code)
