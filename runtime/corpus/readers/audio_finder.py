"""Where the audio files that a manifest names lie."""

import os

from runtime.corpus.readers.entries import ReadOptions
from runtime.formats.text import composed


class AudioFinder:
    """Turns the names of audio files in a manifest into absolute paths.

    Relative names start from the manifest's folder. If the files are not there, they may be in "clips" (Common Voice)
    or "wavs", or start from a folder further up (Kaldi). The first file that is found settles it for all.
    """

    def __init__(self, manifest: str, options: ReadOptions) -> None:
        self._folder = os.path.realpath(os.path.dirname(os.path.abspath(manifest)))
        self._options = options
        self._root = os.path.abspath(options.audio_root) if options.audio_root else None

    def path(self, name: str) -> str:
        name = os.path.expanduser(name.strip().replace("\\", "/"))
        if self._root is None and not os.path.isabs(name):
            folders = [".", "clips", "wavs", *(["..", "../..", "../../.."] if "/" in name else [])]
            roots = (os.path.join(self._folder, folder) for folder in folders)
            self._root = next((root for root in roots if os.path.isfile(os.path.join(root, name))), None)
            if self._root:
                self._options.note(f"Relative names of audio files start from {os.path.normpath(self._root)}")
        return os.path.normpath(os.path.join(self._root or self._folder, name))

    def recording_name(self, path: str) -> str:
        """A name for the file at `path` that is the same wherever the corpus lies, and however the path was spelled."""
        folder = self._folder
        while not path.startswith(folder + "/") and folder != "/":
            folder = os.path.dirname(folder)
        return composed(os.path.splitext(path[len(folder) :].lstrip("/"))[0])
