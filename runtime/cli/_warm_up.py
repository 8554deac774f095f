"""Imported by the fork server alone: what every `merope run` would otherwise load on first use."""

import importlib.metadata

import runtime.cli.run  # noqa: F401
from runtime.formats.text import decode_text
from runtime.specs.configs import config_classes

config_classes()
decode_text("naïve".encode(), "a sample")  # chardet looks its codecs up
importlib.metadata.version("numpy")  # lists the installed packages, until their folder changes
