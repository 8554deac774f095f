"""Answers about a setup: where its jobs stand, what they logged, why they would run, and which are no longer needed.

The modules here return plain data, and `sisyphus.commands` prints it.
"""
