"""Warnings that mixest issues."""

__all__ = ["IdentifiabilityWarning"]


class IdentifiabilityWarning(UserWarning):
    """No data of this shape could determine the model's parameters."""
