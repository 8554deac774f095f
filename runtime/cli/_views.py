"""Data files as `merope dump` shows them: one record of plain data for each utterance, or one summary."""

import abc
import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from runtime.corpus.checks import Checker
from runtime.corpus.readers.entries import Entry, Problem, ReadOptions
from runtime.corpus.readers.sources import read_source, recognise
from runtime.corpus.statistics import Statistics, describe_lengths
from runtime.formats.search_output import best_words, read_search_output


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
        return {"format": self._kind, **statistics.summary()}

    def _entries(self) -> Iterator[Entry]:
        checker = Checker()
        for listed in read_source(self._path, self._options):
            for finding in checker.check(listed) if self._check else [listed]:
                if isinstance(finding, Problem):
                    self.problems.append(finding)
                elif math.isinf(finding.utterance.duration) and isinstance(measured := checker.measure(finding), Entry):
                    yield measured
                else:
                    yield finding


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
