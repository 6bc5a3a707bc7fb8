"""Published tables, and a simulator for each model."""

from mixest.datasets._published import load_carcinoma, load_gss82, load_saxony
from mixest.datasets._simulated import (
    make_binomial_mixture,
    make_effects,
    make_factor_binomial_mixture,
    make_multinomial_mixture,
    make_product_mixture,
)

__all__ = [
    "load_carcinoma",
    "load_gss82",
    "load_saxony",
    "make_binomial_mixture",
    "make_effects",
    "make_factor_binomial_mixture",
    "make_multinomial_mixture",
    "make_product_mixture",
]
