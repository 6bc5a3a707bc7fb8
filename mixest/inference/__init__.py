"""What a fitted model can and cannot support: identifiability, uncertainty and fit."""

from mixest._statistics.identifiability_report import IdentifiabilityReport
from mixest.inference._fit import (
    bivariate_residuals,
    classification_quality,
    goodness_of_fit,
    overdispersion,
)
from mixest.inference._identifiability import identifiability
from mixest.inference._rho import rho_profile
from mixest.inference._uncertainty import Uncertainty, bootstrap_intervals, standard_errors

__all__ = [
    "IdentifiabilityReport",
    "Uncertainty",
    "bivariate_residuals",
    "bootstrap_intervals",
    "classification_quality",
    "goodness_of_fit",
    "identifiability",
    "overdispersion",
    "rho_profile",
    "standard_errors",
]
