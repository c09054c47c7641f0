"""Fixtures that every test file may use."""

import os
from pathlib import Path

import numpy as np
import pytest

os.environ["MPLBACKEND"] = "agg"  # no test may open a window
DATA = Path(os.environ.get("LATENTCV_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session")
def real_data():
    """`real_data("gasoline")` is that public data set as a dict of arrays.

    Most of these sets are copyleft, so none is in the repository. Point LATENTCV_DATA at a folder
    of them; a test whose set is absent is skipped.
    """

    def load(name):
        path = DATA / f"{name}.npz"
        if not path.is_file():
            pytest.skip(f"{path.name} is not in LATENTCV_DATA")
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)

    return load
