"""From a model's name and a few options to something that recognises. Only a model of torch's imports torch."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from runtime.deploy.model_folder import carried_search, locate
from runtime.errors import MeropeError
from runtime.formats.text import FilePath
from runtime.longform.transcribing import PieceRecognizer
from runtime.specs import BeamSearch, Greedy, LexiconSearch, Ngram, Search
from runtime.specs._base import field_defaults, field_values
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def _usual_search(tokenizer: Tokenizer) -> Search:
    """Only a lexicon turns phones into words."""
    return BeamSearch(size=8) if tokenizer.phones is None else LexiconSearch()


@dataclasses.dataclass(frozen=True)
class SearchOptions:
    """Changes to the search that a model carries."""

    beam: int | None = None
    lm: FilePath | None = None
    prior: FilePath | None = None
    scales: Mapping[str, float] = dataclasses.field(default_factory=dict)

    def applied_to(self, carried: Search | None, tokenizer: Tokenizer) -> Search | None:
        """None if neither names a search."""
        changes = {"size": self.beam, "lm": self.lm and Ngram(file=self.lm), "prior": self.prior}
        changes = {name: value for name, value in changes.items() if value is not None}
        kept = {} if carried is None else {name: getattr(carried, name) for name in field_defaults(Search)}
        if self.beam == 0:
            if self.lm or self.prior or self.scales:
                raise MeropeError("--lm, --prior and --scale need a beam search, but --beam is 0")
            return Greedy(**kept)
        if not changes and not self.scales:
            return carried
        search = _usual_search(tokenizer) if carried is None or isinstance(carried, Greedy) else carried
        return search.replace(**kept, **changes, scales={**field_values(search)["scales"], **self.scales})


class Loaded(NamedTuple):
    recognizer: PieceRecognizer
    search: Search


def load_recognizer(
    name: FilePath, options: SearchOptions, device: str, trust_code: bool, language: str | None
) -> Loaded:
    source = locate(name, trust_code)
    if isinstance(source, Path) and source.suffix.lower() == ".onnx":
        if language is not None:
            raise MeropeError("Only Whisper takes a language, and this is an export. Leave it out.")
        return _load_export(source, options, device)
    carried = carried_search(source)
    from runtime.deploy.standalone import choose_weights, load_standalone
    from runtime.deploy.transcriber import Transcriber
    from runtime.devices import choose_device

    model, tokenizer = load_standalone(choose_weights(source), choose_device(device), trust_code, language)
    search = options.applied_to(carried, tokenizer) or _usual_search(tokenizer)
    return Loaded(Transcriber(model, tokenizer, search), search)


def _load_export(path: Path, options: SearchOptions, device: str) -> Loaded:
    from runtime.deploy.exported.recognizer import ExportedModel, ExportedRecognizer

    if device not in ("auto", "cpu"):
        raise MeropeError(f"An export runs on the CPU. For the device {device!r}, name its checkpoint.")
    log.info("Loading %s", path)
    exported = ExportedModel(path)
    search = options.applied_to(exported.carried_search(), exported.tokenizer) or exported.usual_search()
    return Loaded(ExportedRecognizer(exported, search), search)
