"""Fetching LibriSpeech (Panayotov, Chen, Povey and Khudanpur, CC BY 4.0). Importing it is left to the folder reader."""

import logging
import os
import shutil
from pathlib import Path

from runtime.corpus.catalog.download import check_exists, download, extract, local_copy
from runtime.errors import DataError
from runtime.formats.atomic import atomic_path
from runtime.formats.corpus import Corpus, write_corpus

AUDIO_URL = "https://www.openslr.org/resources/12"
MINI_URL = "https://www.openslr.org/resources/31"
TEXT_URL = "https://www.openslr.org/resources/11"
TEXT_NAME = "librispeech-lm-norm.txt.gz"
SETTING = "LIBRISPEECH_PATH"

_UTTERANCES = {
    "train-clean-100": 28_539,
    "train-clean-360": 104_014,
    "train-other-500": 148_688,
    "dev-clean": 2_703,
    "dev-other": 2_864,
    "test-clean": 2_620,
    "test-other": 2_939,
    "train-clean-5": 1_519,
}
#: From md5sum.txt beside the archives. None is published for the text.
_MD5 = {
    f"{AUDIO_URL}/train-clean-100.tar.gz": "2a93770f6d5c6c964bc36631d331a522",
    f"{AUDIO_URL}/train-clean-360.tar.gz": "c0e676e450a7ff2f54aeade5171606fa",
    f"{AUDIO_URL}/train-other-500.tar.gz": "d1a0fd59409feb2c614ce4d30c387708",
    f"{AUDIO_URL}/dev-clean.tar.gz": "42e2234ba48799c1f50f24a7926300a1",
    f"{AUDIO_URL}/dev-other.tar.gz": "c8d0bcc9cca99d4f8b62fcc847357931",
    f"{AUDIO_URL}/test-clean.tar.gz": "32fa31d27d2e1cad72775fee3f4849a9",
    f"{AUDIO_URL}/test-other.tar.gz": "fb5a50374b501bb3bac4815ee91d3135",
    f"{MINI_URL}/train-clean-5.tar.gz": "5df7d4e78065366204ca6845bb08f490",
}

log = logging.getLogger(__name__)


def fetch_part(part: str, source: Path | None, target: Path) -> None:
    """Make `target` the folder of a part: a link into the local copy `source`, or else an unpacked archive."""
    if target.is_dir() and not target.is_symlink():  # unpacked by a run that was interrupted later
        return
    if source is None:
        url = _url(part)
        with local_copy(None, url, target.parent, setting=SETTING, md5=_MD5.get(url)) as archive:
            _unpack(archive, part, target)
    elif folder := _find(source, part):
        _link(folder, target)
    elif local_archive := _find(source, f"{part}.tar.gz"):
        _unpack(local_archive, part, target)
    else:
        raise DataError(
            f"{source}, which the setting {SETTING} names, holds neither the folder {part} nor {part}.tar.gz. "
            f"Put {_url(part)} there, or remove the setting to have all parts downloaded."
        )
    _warn_if_partial(part, target)


def fetch_text(source: Path | None, target: Path) -> None:
    """The text for language models. Local copies of the audio often lack it, and then it is downloaded."""
    if source and (text := _find(source, TEXT_NAME) or _find(source, TEXT_NAME.removesuffix(".gz"))):
        _link(text, target)
    else:
        download(f"{TEXT_URL}/{TEXT_NAME}", target, setting=SETTING)


def split_dev(*, corpus: Path, out_dev: Path, out_test: Path) -> None:
    utterances = sorted(Corpus(corpus), key=lambda utterance: utterance.tag)
    if not all((utterance.speaker or "").isdecimal() for utterance in utterances):
        raise DataError(f"{corpus} has speakers that are not numbers. Give a part of LibriSpeech.")
    dev_speakers = set(sorted({str(utterance.speaker) for utterance in utterances}, key=int)[::2])
    dev = [utterance for utterance in utterances if utterance.speaker in dev_speakers]
    test = [utterance for utterance in utterances if utterance.speaker not in dev_speakers]
    write_corpus(out_dev, dev[::10])
    write_corpus(out_test, test[::10])


def _url(part: str) -> str:
    return f"{MINI_URL if part == 'train-clean-5' else AUDIO_URL}/{part}.tar.gz"


def _find(source: Path, name: str) -> Path | None:
    """The archives unpack into a folder LibriSpeech. People name either that or the one above it."""
    check_exists(source, setting=SETTING)
    return next(filter(Path.exists, [source / name, source / "LibriSpeech" / name]), None)


def _link(original: Path, target: Path) -> None:
    with atomic_path(target) as partial:
        partial.symlink_to(original.resolve())


def _unpack(archive: Path, part: str, target: Path) -> None:
    log.info("Unpacking %s", archive)
    scratch = target.with_name(f".{part}.unpacking")
    extract(archive, scratch)
    if not (folder := scratch / "LibriSpeech" / part).is_dir():
        raise DataError(f"{archive} does not hold the folder LibriSpeech/{part}. Fetch {_url(part)}.")
    target.unlink(missing_ok=True)
    folder.rename(target)
    shutil.rmtree(scratch)


def _warn_if_partial(part: str, folder: Path) -> None:
    found = sum(name.endswith(".flac") for _, _, names in os.walk(folder, followlinks=True) for name in names)
    if found != _UTTERANCES[part]:
        log.warning(
            "%s has %d FLAC files, not %d: results will not compare with others.", part, found, _UTTERANCES[part]
        )
