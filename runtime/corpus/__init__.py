"""Corpora: reading other tools' layouts, checking and changing them, and those that we ship.

A task of your own reads and writes them with the names here, which need no torch.
"""

from runtime.formats.audio import read_audio
from runtime.formats.corpus import Corpus, Utterance, write_corpus

__all__ = ["Corpus", "Utterance", "read_audio", "write_corpus"]
