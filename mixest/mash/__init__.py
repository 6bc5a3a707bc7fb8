"""Multivariate adaptive shrinkage: the steps around `mixest.MashRhoEM`."""

from mixest.mash.discovery import learn_patterns, null_correlation, pca_patterns, strong_rows
from mixest.mash.inputs import stack_effects
from mixest.mash.patterns import canonical_patterns
from mixest.mash.results import Posterior

__all__ = [
    "Posterior",
    "canonical_patterns",
    "learn_patterns",
    "null_correlation",
    "pca_patterns",
    "stack_effects",
    "strong_rows",
]
