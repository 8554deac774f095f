"""A corpus with its splits and its vocabulary, as the steps of an experiment take it."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, Literal

from jobs import BuildVocabulary, CorpusText, ImportCorpus, SplitCorpus
from runtime.specs import Vocabulary
from sisyphus import tk

__all__ = ["Data", "Source", "own_data"]

Source = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Data:
    name: str
    train: tk.Path
    dev: tk.Path
    """Every choice is made on this: the checkpoint, and the scales."""
    tests: dict[str, tk.Path]
    text: tk.Path
    """For language models, one sentence per line."""
    vocabulary: Vocabulary
    description: str = ""
    credit: str = ""


def own_data(
    name: str,
    train: Source,
    dev: Source | None = None,
    test: Source | Mapping[str, Source] | None = None,
    *,
    unit: Literal["word", "char", "sentencepiece", "bpe"] = "char",
    size: int | None = None,
    vocabulary: Vocabulary | None = None,
    text: Source | None = None,
    shards: int = 1,
    **options: Any,
) -> Data:
    """Corpora in any format of Merope's docs/formats.md. Without `dev` or `test`, 5% of `train` are held out for it.

    `name` stands for the files in all ids, so other data need a new name. Unless a `vocabulary` is given, one is
    built from `train`. `text` is for language models. `options` are those of ImportCorpus.
    """

    def load(part: str, source: Source) -> tk.Path:
        source = os.path.expanduser(source) if isinstance(source, str) else source
        job = ImportCorpus(source, f"{name}/{part}", vocabulary=vocabulary, **options).set_options(shards=shards)
        job.add_alias(f"{name}/corpora/{part}")
        return job.out_corpus

    corpus = load("train", train)
    split = SplitCorpus(corpus, dev=0.05 if dev is None else 0, test=0.05 if test is None else 0)
    train_corpus = split.out_train if dev is None or test is None else corpus
    sources = test if isinstance(test, Mapping) else {} if test is None else {"test": test}
    transcripts = CorpusText(train_corpus).out_text
    return Data(
        name=name,
        train=train_corpus,
        dev=split.out_dev if dev is None else load("dev", dev),
        tests={part: load(part, source) for part, source in sources.items()} or {"test": split.out_test},
        text=transcripts if text is None else text if isinstance(text, tk.Path) else tk.Path(os.fspath(text)),
        vocabulary=vocabulary or BuildVocabulary(transcripts, unit, size, unknown_label="<unk>").out_vocabulary,
    )
