"""Data files as `merope dump` shows them: one record of plain data for each utterance, or one summary."""

import abc
import dataclasses
import math
import tempfile
from collections.abc import Iterator
from typing import Any

from runtime.corpus.checks import UNKNOWN_TIMES, Checker
from runtime.corpus.readers.entries import Entry, Finding, Problem, ReadOptions
from runtime.corpus.readers.sources import read_source, recognise
from runtime.corpus.statistics import Statistics, describe_lengths
from runtime.corpus.unpacking import unpack_audio
from runtime.formats.search_output import best_words, read_search_output
from runtime.progress import with_progress


class View(abc.ABC):
    def __init__(self, kind: str, path: str) -> None:
        self._kind = kind
        self._path = path
        self.problems: list[Problem] = []  # complete once the file has been read

    @abc.abstractmethod
    def records(self) -> Iterator[dict[str, Any]]: ...

    @abc.abstractmethod
    def summary(self) -> dict[str, Any]: ...


def open_view(path: str, options: ReadOptions, check: bool) -> View:
    """With `check`, a corpus gets all the checks of an import. Otherwise audio is opened only to learn a duration."""
    kind, path = recognise(path, options)
    if kind == "HDF":
        return _HdfView(kind, path)
    if kind == "search output":
        return _SearchOutputView(kind, path, options.encoding)
    return _CorpusView(kind, path, options, check)


class _CorpusView(View):
    def __init__(self, kind: str, path: str, options: ReadOptions, check: bool) -> None:
        super().__init__(kind, path)
        self._options = options
        self._check = check

    def records(self) -> Iterator[dict[str, Any]]:
        for entry in self._entries():
            record = {field.name: getattr(entry.utterance, field.name) for field in dataclasses.fields(entry.utterance)}
            yield record | {"duration": None} if math.isinf(entry.utterance.duration) else record

    def summary(self) -> dict[str, Any]:
        statistics = Statistics()
        for entry in self._entries():
            statistics.add(entry.utterance, entry.sample_rate)
        return {"format": self._kind, "guessed": self._options.guesses, **statistics.summary()}

    def _entries(self) -> Iterator[Entry]:
        """Audio that only an import would unpack is shown as the place of its record."""
        checker = Checker()
        with tempfile.TemporaryDirectory() as scratch:
            listing = unpack_audio(read_source(self._path, self._options), scratch, keep=False)
            for listed in with_progress(listing, "entries"):
                for finding in checker.check(listed) if self._check else [_measured(listed, checker)]:
                    if isinstance(finding, Problem):
                        self.problems.append(finding)
                    else:
                        is_unpacked = (finding.utterance.audio or "").startswith(scratch)
                        yield finding.replace(audio=str(finding.place)) if is_unpacked else finding


def _measured(finding: Finding, checker: Checker) -> Finding:
    """Audio is opened only where the listing leaves its stretch unknown."""
    if isinstance(finding, Problem) or (math.isfinite(finding.utterance.duration) and not finding.stray_times):
        return finding
    measured = checker.measure(finding)
    if isinstance(measured, Entry):
        return measured
    return Problem(finding.place, *measured) if measured[0] == UNKNOWN_TIMES else finding


class _HdfView(View):
    def records(self) -> Iterator[dict[str, Any]]:
        with self._open() as file:
            for tag, arrays in file.items():
                yield {"tag": tag} | {"tag_" if key == "tag" else key: array.tolist() for key, array in arrays.items()}

    def summary(self) -> dict[str, Any]:
        with self._open() as file:
            streams = {
                key: dataclasses.asdict(stream) | {"frames": describe_lengths(file.lengths[key])}
                for key, stream in file.streams.items()
            }
            return {"format": self._kind, "utterances": len(file), "streams": streams}

    def _open(self) -> Any:
        from runtime.formats.hdf import HdfFile  # h5py is slow to import

        return HdfFile(self._path)


class _SearchOutputView(View):
    def __init__(self, kind: str, path: str, encoding: str | None) -> None:
        super().__init__(kind, path)
        self._encoding = encoding

    def records(self) -> Iterator[dict[str, Any]]:
        for tag, entry in read_search_output(self._path, self._encoding).items():
            if isinstance(entry, str):
                yield {"tag": tag, "text": entry}
            else:
                hypotheses = [{"score": score, "text": words} for score, words in entry]
                yield {"tag": tag, "text": best_words(entry), "hypotheses": hypotheses}

    def summary(self) -> dict[str, Any]:
        """Words are counted in the best hypotheses."""
        counts = [(len(each["text"].split()), len(each.get("hypotheses", [each]))) for each in self.records()]
        return {
            "format": self._kind,
            "utterances": len(counts),
            "hypotheses": sum(hypotheses for _, hypotheses in counts),
            "words": sum(words for words, _ in counts),
            "empty": sum(words == 0 for words, _ in counts),
        }
