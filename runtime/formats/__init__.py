"""Readers and writers of files. Nothing here evaluates what it reads."""
