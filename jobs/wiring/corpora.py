"""A corpus with its splits and its vocabulary, as the steps of an experiment take it."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from jobs import BuildVocabulary, ConcatCorpora, CorpusText, ImportCorpus, NormalizeCorpus, NormalizeText, SplitCorpus
from runtime.specs import Normalization, Vocabulary
from sisyphus import tk

__all__ = ["Data", "Source", "own_data"]

Source = str | os.PathLike[str]
"""A file or folder in any format that ImportCorpus reads."""
_Sources = Source | Sequence[Source] | Mapping[str, Source]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    """The corpora, the text and the vocabulary of an experiment. Change a part with `dataclasses.replace`."""

    name: str
    """Names the folder in `alias/`."""
    train: tk.Path
    dev: tk.Path
    """Every choice is made on this: the checkpoint, and the scales."""
    tests: dict[str, tk.Path]
    text: tk.Path
    """For language models, one sentence per line."""
    vocabulary: Vocabulary
    description: str = ""
    """The line below the title of a report."""
    credit: str = ""
    """Who made the corpus, and under which licence."""


def own_data(
    name: str,
    train: _Sources,
    dev: _Sources | None = None,
    test: Source | Sequence[Source] | Mapping[str, _Sources] | None = None,
    *,
    unit: Literal["word", "char", "sentencepiece", "bpe"] = "char",
    size: int | None = None,
    vocabulary: Vocabulary | None = None,
    text: Source | None = None,
    text_encoding: str | None = None,
    normalization: Normalization | None = None,
    shards: int = 1,
    **options: Any,
) -> Data:
    """Corpora in any format of Merope's docs/formats.md. Without `dev` or `test`, 5% of `train` are held out for it.

    `name` stands for the corpora's files in all ids, so other data need a new name. A list or dict of sources is joined
    as by ConcatCorpora, but a dict for `test` names several test sets. A list's sources are known by their position,
    so add new ones at its end.

    Unless a `vocabulary` is given, one of `unit` and `size` is built from `train`, as by BuildVocabulary. `text` is for
    language models, by default the training transcripts; `text_encoding` overrides the detection of its encoding.

    `normalization` rewrites `train`, `dev` and `text`, apart from its `split_characters`. The tests stay as they are,
    so pass it to scoring too. `shards` and `options` are those of ImportCorpus.
    """
    checked_against = vocabulary if normalization is None else None

    def load(part: str, source: _Sources) -> tk.Path:
        if isinstance(source, Mapping):
            return ConcatCorpora({key: load(f"{part}/{key}", each) for key, each in source.items()}).out_corpus
        if isinstance(source, Sequence) and not isinstance(source, str):
            return ConcatCorpora([load(f"{part}/{number}", each) for number, each in enumerate(source, 1)]).out_corpus
        job = ImportCorpus(_expanded(source), f"{name}/{part}", vocabulary=checked_against, **options)
        job.set_options(shards=shards)
        job.add_alias(f"{name}/corpora/{part}")
        return job.out_corpus

    corpus = load("train", train)
    split = SplitCorpus(corpus, dev=0.05 if dev is None else 0, test=0.05 if test is None else 0)
    train_corpus = split.out_train if dev is None or test is None else corpus
    dev_corpus = split.out_dev if dev is None else load("dev", dev)
    lm_text = text if text is None or isinstance(text, tk.Path) else tk.Path(os.fspath(_expanded(text)))
    if normalization is not None:
        normalization = normalization.replace(split_characters=False)  # or the model would learn to write spaces
        train_corpus = NormalizeCorpus(train_corpus, normalization, options.get("keep_empty", False)).out_corpus
        dev_corpus = NormalizeCorpus(dev_corpus, normalization, keep_empty=True).out_corpus
    if lm_text is not None and (normalization is not None or text_encoding is not None):
        lm_text = NormalizeText(lm_text, normalization or Normalization(), text_encoding).out_text
    sources = test if isinstance(test, Mapping) else {} if test is None else {"test": test}
    transcripts = CorpusText(train_corpus).out_text
    return Data(
        name=name,
        train=train_corpus,
        dev=dev_corpus,
        tests={part: load(part, source) for part, source in sources.items()} or {"test": split.out_test},
        text=transcripts if lm_text is None else lm_text,
        vocabulary=vocabulary or BuildVocabulary(transcripts, unit, size, unknown_label="<unk>").out_vocabulary,
    )


def _expanded(source: Source) -> Source:
    return os.path.expanduser(source) if isinstance(source, str) else source
