"""scikit-learn estimators for mixture models."""

from mixest._estimators.binomial import BinomialMixture
from mixest._estimators.product import ProductMixture
from mixest._estimators.mash import MashRhoEM
