"""Presets, and the steps of an experiment under short names. This folder is yours to copy and change."""
