"""The moment methods and rank conditions of Gordon (2023), as functions on arrays."""

from mixest.moments.coin_count import more_coins_test
from mixest.moments.coins import prony, prony_from_counts, prony_from_histogram
from mixest.moments.factors import factor_atoms, identify_factors, identify_factors_from_counts
from mixest.moments.hadamard import (
    hadamard_basis,
    hadamard_extension,
    hadamard_rank,
    separation,
    spanning_features,
)
from mixest.moments.hankel import hankel_matrix, moments_from_histogram, rectify_weights
from mixest.moments.nae import nae_deficiency, nae_features, satisfies_nae
from mixest.moments.products import identify_product
from mixest.moments.quadrature import gauss_quadrature, wasserstein_distance
from mixest.moments.topics import identify_topics

__all__ = [
    "factor_atoms",
    "gauss_quadrature",
    "hadamard_basis",
    "hadamard_extension",
    "hadamard_rank",
    "hankel_matrix",
    "identify_factors",
    "identify_factors_from_counts",
    "identify_product",
    "identify_topics",
    "moments_from_histogram",
    "more_coins_test",
    "nae_deficiency",
    "nae_features",
    "prony",
    "prony_from_counts",
    "prony_from_histogram",
    "rectify_weights",
    "satisfies_nae",
    "separation",
    "spanning_features",
    "wasserstein_distance",
]
