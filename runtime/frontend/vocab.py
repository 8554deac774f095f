"""The `vocab` of an entry of `extern_data`."""

from collections.abc import Iterable

from runtime.errors import DataError
from runtime.specs.sources import Labels
from runtime.text.tokenizer import load_tokenizer


class Vocab:
    """A tokenizer under RETURNN's names."""

    def __init__(self, spec: Labels) -> None:
        self.spec = spec
        self._tokenizer = load_tokenizer(spec.vocabulary)
        self._indices: dict[str, int] = self._tokenizer.state()["indices"]
        self.labels = self._tokenizer.labels
        self.num_labels = len(self.labels)
        self.unknown_label_id = self._tokenizer.unknown_index
        self.bos_label_id, self.eos_label_id = (
            self.label_to_id(label) if isinstance(label, str) else label for label in (spec.bos_label, spec.eos_label)
        )

    def id_to_label(self, index: int) -> str:
        return self.labels[index]

    def label_to_id(self, label: str) -> int:
        if label not in self._indices:
            raise DataError(f"{self.spec.vocabulary.file} has no label {label!r}")
        return self._indices[label]

    def get_seq(self, sentence: str) -> list[int]:
        return [*self._tokenizer.encode(sentence), *self.spec.seq_postfix]

    def get_seq_labels(self, indices: Iterable[int]) -> str:
        """The labels as they are listed, with spaces between them. Characters are joined into text."""
        if self._tokenizer.unit == "char":
            return self._tokenizer.decode(indices)
        return " ".join(self.labels[index] for index in indices)
