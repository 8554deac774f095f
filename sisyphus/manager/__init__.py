"""Running what is missing: the loop, submitting, repairs and drift, and what is said about them."""

from typing import TYPE_CHECKING

from sisyphus.private_api import module_lacks

if not TYPE_CHECKING:
    __getattr__ = module_lacks(__name__, "Manager create_aliases manager")
