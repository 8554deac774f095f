"""The WER of an export, measured as `merope transcribe` would decode it."""

import logging
from pathlib import Path

from runtime.deploy.exported.recognizer import ExportedModel, ExportedRecognizer
from runtime.formats.corpus import Corpus
from runtime.formats.text import FilePath
from runtime.longform.transcribing import transcribe_utterances
from runtime.scoring.results import totals
from runtime.scoring.scorer import score
from runtime.scoring.transcripts import read_references
from runtime.specs import Normalization, Windows

log = logging.getLogger(__name__)


class DevSet:
    """It is read before the export, so that a wrong file costs no time."""

    def __init__(self, corpus: FilePath, normalization: Normalization) -> None:
        self._references, self._normalization = read_references(corpus), normalization
        self._utterances = [each for each in Corpus(corpus) if not self._references.is_ignored(each.tag)]

    def wer(self, file: Path, name: str) -> float:
        model = ExportedModel(file)
        search = model.usual_search()
        results = transcribe_utterances(
            ExportedRecognizer(model, search), self._utterances, search.windows or Windows()
        )
        hypotheses = {utterance.tag: transcript.text.split() for utterance, transcript in results}
        counts = totals(score(self._references, hypotheses, self._normalization))
        log.info("In %s, %d errors in %d words", name, counts["errors"], counts["words"])
        return counts["wer"]
