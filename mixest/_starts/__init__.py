"""Starting values for the discrete families."""
