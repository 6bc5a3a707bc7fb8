"""Checks of parameters. Each message names the parameter and what it accepts."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, NoReturn, TypeGuard

import numpy as np

from mixest._types import Floats


def reject(name: str, accepts: str, value: object) -> NoReturn:
    """Raise the error for a parameter that is not what it must be."""
    shown = repr(value)
    if len(shown) > 80:
        shown = shown[:77] + "..."
    raise ValueError(f"{name} must be {accepts}; got {shown}.")


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _describe_range(low: float, high: float) -> str:
    return f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"


def check_integer(
    name: str, value: object, low: int, high: float = math.inf, *, otherwise: str = ""
) -> int:
    """Return an integer within [low, high]; `otherwise` names other forms for the message."""
    if not (is_integer(value) and low <= value <= high):
        accepts = f"an integer {_describe_range(low, high)}"
        reject(name, f"{otherwise} or {accepts}" if otherwise else accepts, value)
    return int(value)


def check_number(name: str, value: object, low: float, high: float = math.inf) -> float:
    if not (is_number(value) and low <= value <= high):
        reject(name, f"a finite number {_describe_range(low, high)}", value)
    return float(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        reject(name, "one of " + ", ".join(map(repr, choices)), value)
    return value


def check_floats(name: str, value: Any, accepts: str) -> Floats:
    """Return a new array of finite floats."""
    try:
        array = np.array(value, dtype=np.float64)
    except TypeError, ValueError:
        reject(name, accepts, value)
    if not np.isfinite(array).all():
        reject(name, accepts, value)
    return array


def check_probabilities(
    name: str, value: Any, shape: tuple[int, ...], *, sum_to_one: bool
) -> Floats:
    """Return probabilities of a given shape; with `sum_to_one`, along the last axis."""
    accepts = f"an array of shape {shape} with values in [0, 1]"
    if sum_to_one:
        accepts += " that sum to 1" + (" in each row" if len(shape) > 1 else "")
    array = check_floats(name, value, accepts)
    if array.shape != shape or array.min() < 0 or array.max() > 1:
        reject(name, accepts, value)
    if not sum_to_one:
        return array
    totals = array.sum(axis=-1, keepdims=True)
    # Published tables are rounded to two or three digits.
    if np.abs(totals - 1).max() > 0.02:
        reject(name, accepts, value)
    return array / totals


def check_n_jobs(n_jobs: object) -> int | None:
    if n_jobs is None:
        return None
    if not is_integer(n_jobs) or n_jobs == 0:
        reject("n_jobs", "None or a non-zero integer (-1 uses every core)", n_jobs)
    return int(n_jobs)


def make_generator(random_state: object) -> np.random.Generator:
    """Return the generator that a `random_state` stands for."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is None or (is_integer(random_state) and random_state >= 0):
        return np.random.default_rng(random_state)
    reject(
        "random_state", "None, a non-negative integer, a Generator or a RandomState", random_state
    )


def check_level(level: object) -> float:
    if not (is_number(level) and 0 < level < 1):
        reject("level", "a number strictly between 0 and 1, such as 0.95", level)
    return float(level)
