"""Corpora that come as many numbered files: Parquet, Arrow and WebDataset."""

import fnmatch
import os
import re

from runtime.corpus.readers.entries import ReadOptions
from runtime.corpus.readers.folder import walk
from runtime.errors import DataError, abridged

_SUFFIX = r"\.(?:parquet|arrow|tar|tar\.gz|tgz)"
_SHARD = re.compile(rf".*{_SUFFIX}", re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(rf"[0-9]+(?:-of-([0-9]+))?(?:-[0-9a-f]{{16}})?(?={_SUFFIX}$)", re.IGNORECASE)


def find_shards(folder: str, options: ReadOptions) -> list[str]:
    """The files of one set, sorted. Hugging Face keeps train and test in one folder, and they must not be mixed."""
    names = list(filter(_SHARD.fullmatch, walk(folder)))
    sets = sorted({_NUMBER.sub("*", name) for name in names})
    if options.files is not None:
        names = [name for name in names if fnmatch.fnmatchcase(name, options.files)]
        if not names:
            raise DataError(f"No shard in {folder} is named {options.files!r}. It has {abridged(sets) or 'none'}.")
    elif len(sets) > 1:
        raise DataError(f"{folder} holds several sets: {abridged(sets)}. Choose one, as with files={sets[0]!r}.")
    elif names and (number := _NUMBER.search(names[0])) and number[1] and len(names) < int(number[1]):
        raise DataError(
            f"{folder} holds only {len(names)} of {int(number[1])} shards. "
            f"Fetch the others, or take these with files={sets[0]!r}."
        )
    return [os.path.join(folder, name) for name in names]
