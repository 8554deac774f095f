"""The workflow manager."""
