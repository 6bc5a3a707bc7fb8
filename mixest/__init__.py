"""scikit-learn estimators for mixture models."""
