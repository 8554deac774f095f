"""Presets, and functions that wire jobs into experiments. This folder is yours to copy and change."""
