"""Statistics of a fitted model, on arrays."""
