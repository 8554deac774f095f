"""An export with its search, for recordings in memory."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from runtime.deploy.carrying import unpack_search
from runtime.deploy.exported.files import VERSION_KEY, OnnxFile
from runtime.deploy.exported.searches import SEARCHES, Found
from runtime.errors import DataError, MeropeError
from runtime.longform.transcript import Alternative, Recognition, Word
from runtime.search.hypothesis import combine
from runtime.specs import Greedy, LexiconSearch, Search
from runtime.specs.configs.tools import check_exported_search
from runtime.text.tokenizer import Tokenizer


class ExportedModel:
    def __init__(self, path: Path) -> None:
        self.main = OnnxFile(path)
        self.metadata = self.main.metadata()
        if VERSION_KEY not in self.metadata:
            raise DataError(
                f"{path} does not say how it is decoded: Merope 0.1.0 or another tool wrote it. "
                "Export its checkpoint again with merope export."
            )
        if self.metadata.get("decoding") not in SEARCHES:
            raise DataError(
                f"{path} is no recogniser of audio. Name the main file of a CTC, transducer or attention model."
            )
        self.tokenizer = Tokenizer.from_state(self.metadata["tokenizer"])

    def carried_search(self) -> Search | None:
        return unpack_search(self.metadata.get("search"), self.main.path)

    def usual_search(self) -> Search:
        """The carried one, or else the quickest that gives words: a beam waits for numba."""
        needs_lexicon = self.tokenizer.phones is not None and self.metadata["decoding"] == "ctc"
        return self.carried_search() or (LexiconSearch() if needs_lexicon else Greedy())


class ExportedRecognizer:
    """The `PieceRecognizer` of `runtime.longform`."""

    max_seconds: float | None = None

    def __init__(self, model: ExportedModel, search: Search) -> None:
        metadata = model.metadata
        check_exported_search(search, is_ctc=metadata["decoding"] == "ctc")
        self.sample_rate: int = metadata["sample_rate"]
        self.trained_seconds: float | None = metadata.get("trained_seconds")
        self._main, self._tokenizer, self._frame_seconds = model.main, model.tokenizer, metadata["frame_seconds"]
        self._search = SEARCHES[metadata["decoding"]](model.main, metadata, model.tokenizer, search)
        self._scales = search.all_scales()

    def recognize(self, pieces: Sequence[np.ndarray], timed: bool) -> list[Recognition]:
        """One by one: in int8, a batch would share the scales of its activations."""
        return [self._recognize(samples, timed) for samples in pieces]

    def _recognize(self, samples: np.ndarray, timed: bool) -> Recognition:
        audio = samples if len(samples) else np.zeros(1)
        encoded = self._main({"data": audio.astype(np.float32)[None], "data_lengths": np.array([len(audio)])})
        found = self._search(encoded, int(encoded["output_lengths"][0]))
        if not found.hypotheses or not math.isfinite(found.hypotheses[0].scores["am"]):
            raise MeropeError("The scores are NaN or infinite. A training has diverged, or the audio holds NaN.")
        by_text: dict[str, Alternative] = {}
        for labels, scores in found.hypotheses:
            if found.words is None:
                text = self._tokenizer.decode(labels)
            else:
                text = " ".join(found.words[label] for label in labels)
            by_text.setdefault(text, Alternative(text, combine(scores, self._scales), scores))
        return Recognition(list(by_text.values()), self._words(found) if timed else [])

    def _words(self, found: Found) -> list[Word]:
        times, seconds, words = found.label_times(), self._frame_seconds, []
        labels = found.hypotheses[0].labels
        if found.words is None:
            spans = self._tokenizer.word_spans(labels)
        else:
            spans = [(found.words[label], index, index + 1) for index, label in enumerate(labels)]
        for text, begin, end in spans:
            confidence = math.exp(sum(time.log_prob for time in times[begin:end]))
            words.append(Word(text, times[begin].start * seconds, times[end - 1].end * seconds, confidence))
        return words
