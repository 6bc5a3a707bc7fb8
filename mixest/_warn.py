"""Warnings that point at the user's own line."""

import os
import warnings

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(_PACKAGE_FOLDER,))
