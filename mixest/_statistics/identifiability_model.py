"""One form for the discrete mixtures: categorical items, each drawn some number of times.

A latent class model draws each item once, a binomial model draws binary items many times, and a
topic model draws a single item once per word.
"""

from dataclasses import dataclass
from functools import cached_property
from math import comb, prod

import numpy as np

from mixest._types import Bools, Floats, Ints

# Fits stop short of the optimum, so equal probabilities agree only to about 1e-6.
TIE = 1e-5
MAX_PATTERNS = 256


@dataclass(frozen=True)
class ItemModel:
    weights: Floats
    items: list[Floats]  # (k, n_categories) each
    draws: Ints  # (n_patterns, n_items): how often each kind of row draws each item
    names: list[str]
    tolerances: Floats  # per item: components that are closer than this are equal

    @property
    def n_components(self) -> int:
        return len(self.weights)

    @cached_property
    def profiles(self) -> list[Floats]:
        """Each item in at most k - 1 affine coordinates, which is all that k points can span."""
        profiles = []
        for item in self.items:
            centred = item - item.mean(axis=0)
            size = min(int(item.any(axis=0).sum()), len(item)) - 1
            if item.shape[1] > 2:
                left, values, _ = np.linalg.svd(centred, full_matrices=False)
                centred = left * values
            profiles.append(centred[:, :size])
        return profiles

    @cached_property
    def enough_draws(self) -> Ints:
        """The draws, capped at the 2k - 1 that identify an item alone."""
        return np.minimum(self.draws, 2 * self.n_components - 1)

    @cached_property
    def largest_patterns(self) -> tuple[Ints, bool]:
        """The patterns that no other one contains, largest first, and whether that is all."""
        left = self.enough_draws[np.argsort(-self.enough_draws.sum(axis=1), kind="stable")]
        largest: list[Ints] = []
        budget = 2**27
        while len(left) and len(largest) < MAX_PATTERNS and budget > 0:
            largest.append(left[0].astype(np.int64))
            budget -= left.size
            left = left[(left > left[0]).any(axis=1)]
        return np.array(largest), not len(left)

    @property
    def n_parameters(self) -> int:
        return self.n_components * (1 + sum(item.shape[1] for item in self.profiles)) - 1

    def n_cells(self, pattern: Ints) -> int:
        """Count the distinct outcomes of one kind of row."""
        sizes = zip(pattern.tolist(), self.profiles, strict=True)
        return prod(comb(count + item.shape[1], count) for count, item in sizes)

    def differs(self, index: int) -> Bools:
        """Tell, for each pair of components, whether an item distinguishes them."""
        profile = self.profiles[index]
        return np.linalg.norm(profile[:, None] - profile, axis=2) > self.tolerances[index]

    def name(self, indices: list[int]) -> str:
        names = [self.names[index] for index in sorted(set(indices))]
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        return ", ".join(names[:8]) + more

    def separation(self) -> float:
        stacked = np.hstack(self.items)
        gaps = [np.abs(stacked[:row] - stacked[row]).max(axis=1) for row in range(len(stacked))]
        return float(np.concatenate(gaps).min(initial=np.inf))

    def smallest_singular_value(self) -> float:
        """Of the fullest kind of row. Inner products multiply, so no outcome is enumerated."""
        fullest = self.draws[self.draws.sum(axis=1, dtype=np.float64).argmax()]
        log_cosines = np.zeros((self.n_components, self.n_components))
        for count, item in zip(fullest.tolist(), self.items, strict=True):
            unit = item / np.linalg.norm(item, axis=1, keepdims=True)
            shortfall = np.array([np.square(unit - row).sum(axis=1) / 2 for row in unit])
            log_cosines += count * np.log1p(-np.minimum(shortfall, 1 - 1e-16))
        return float(np.sqrt(max(np.linalg.eigvalsh(np.exp(log_cosines))[0], 0)))
