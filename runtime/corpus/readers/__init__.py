"""Readers of other people's corpora, one module for each format. `sources.read_source` picks the right one."""
