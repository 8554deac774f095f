"""All that exists for the configs of RETURNN. The core never imports it."""

import os

__all__ = ["ROOT"]

ROOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "root")
"""The folder to give i6_core's jobs as their `returnn_root`. Its `rnn.py` is `merope run`."""
