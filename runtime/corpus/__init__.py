"""Corpora: reading other tools' layouts, checking and changing them, and those that we ship."""
