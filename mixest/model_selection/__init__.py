"""Choosing the number of classes."""

from mixest.model_selection._comparison import Comparison, compare_n_components
from mixest.model_selection._likelihood_ratio import bootstrap_lr_test
from mixest.model_selection._refit import one_standard_error_rule

__all__ = ["Comparison", "bootstrap_lr_test", "compare_n_components", "one_standard_error_rule"]
