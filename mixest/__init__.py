"""scikit-learn estimators for mixture models."""

from mixest._estimators.binomial import BinomialMixture
from mixest._estimators.factors import FactorBinomialMixture
from mixest._estimators.mash import MashRhoEM
from mixest._estimators.multinomial import MultinomialMixture
from mixest._estimators.product import ProductMixture

__all__ = [
    "BinomialMixture",
    "FactorBinomialMixture",
    "MashRhoEM",
    "MultinomialMixture",
    "ProductMixture",
]

# Pickles record the public name, so private modules can move without breaking a stored model.
for _name in __all__:
    globals()[_name].__module__ = __name__
