"""The moment methods and rank conditions of Gordon (2023), as functions on arrays."""
