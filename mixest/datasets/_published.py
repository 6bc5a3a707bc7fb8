"""Published count tables. Each is expanded to one row per observation.

A cross-validation split of a frequency table would hold out whole patterns, not observations.
"""

import csv
from importlib.resources import files

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import Bunch


def _load(name: str, dtype: type, description: str, *, as_frame: bool) -> Bunch:
    text = files("mixest.datasets").joinpath("tables", f"{name}.csv").read_text(encoding="utf-8")
    (*names, _), *rows = csv.reader(text.splitlines())
    patterns: np.ndarray = np.array([row[:-1] for row in rows]).astype(dtype)
    data = np.repeat(patterns, [int(row[-1]) for row in rows], axis=0)
    if as_frame:
        data = nw.from_numpy(data, names, backend="pandas").to_native()
    return Bunch(data=data, feature_names=names, DESCR=description)


def load_carcinoma(*, as_frame: bool = False) -> Bunch:
    """Load seven pathologists' ratings of 118 slides: 1 for no carcinoma, 2 for carcinoma.

    Parameters
    ----------
    as_frame : bool, default=False
        Return `data` as a pandas frame, which needs pandas.

    Returns
    -------
    Bunch with `data` of shape (118, 7), `feature_names` and `DESCR`
    """
    description = (
        "Ratings of 118 cervical slides by seven pathologists (1 = no carcinoma, 2 = carcinoma). "
        "From Landis and Koch (1977), as tabulated by Agresti (2002), Categorical Data Analysis."
    )
    return _load("carcinoma", int, description, as_frame=as_frame)


def load_gss82(*, as_frame: bool = False) -> Bunch:
    """Load 1,202 people's attitudes to surveys, from the 1982 General Social Survey.

    Parameters
    ----------
    as_frame : bool, default=False
        Return `data` as a pandas frame, which needs pandas.

    Returns
    -------
    Bunch with `data`, text of shape (1202, 4), `feature_names` and `DESCR`
    """
    description = (
        "Respondents' views of the purpose and accuracy of surveys, and interviewers' ratings of "
        "their understanding and cooperation, in the 1982 General Social Survey. "
        "From McCutcheon (1987), Latent Class Analysis."
    )
    return _load("gss82", object, description, as_frame=as_frame)


def load_saxony(*, as_frame: bool = False) -> Bunch:
    """Load the number of boys in 6,115 Saxon families with twelve children.

    Parameters
    ----------
    as_frame : bool, default=False
        Return `data` as a pandas frame, which needs pandas.

    Returns
    -------
    Bunch with `data` of shape (6115, 1), `feature_names`, `n_trials` and `DESCR`
    """
    description = "Boys among twelve children, in 6,115 families in Saxony. From Geissler (1889)."
    return Bunch(**_load("saxony", int, description, as_frame=as_frame), n_trials=12)
