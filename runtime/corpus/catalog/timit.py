"""The usual split of TIMIT (LDC93S1), with its 61 phones as the words."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from runtime.corpus.catalog.download import check_exists
from runtime.errors import DataError, MeropeError
from runtime.formats.text import read_lines

SETTING = "TIMIT_PATH"

# The core test set of the corpus's documentation, and the development set of Halberstadt and Glass.
_CORE_TEST_SPEAKERS = """
    fdhc0 felc0 fjlm0 fmgd0 fmld0 fnlp0 fpas0 fpkt0 mbpm0 mcmj0 mdab0 mgrt0 mjdh0 mjln0 mjmp0 mklt0 mlll0
    mlnt0 mnjm0 mpam0 mtas1 mtls0 mwbt0 mwew0
"""
_DEV_SPEAKERS = """
    fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0 fjmg0 fjsj0 fkms0 fmah0 fmml0 fnmr0 frew0
    fsem0 majc0 mbdg0 mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0 mjar0 mjfc0 mjsw0 mmdb1
    mmdm2 mmjr0 mmwh0 mpdf0 mrcs0 mreb0 mrjm4 mrjr0 mroa0 mrtk0 mrws1 mtaa0 mtdt0 mteb0 mthc0 mwjg0
"""
_UTTERANCES = {"train": 3696, "dev": 400, "test": 192}
# All speakers read the same two SA sentences, so by custom those are left out.
_PHONE_FILE = re.compile(r"(?:^|/)(?P<half>train|test)/dr\d/(?P<speaker>\w{5})/(?P<sentence>s[ix]\d+)\.phn$")

log = logging.getLogger(__name__)


def list_parts(source: Path | None) -> dict[str, list[dict[str, str]]]:
    """The records of a manifest for each of "train", "dev" and "test". Names may be in either case."""
    if source is None:
        raise MeropeError(
            "TIMIT cannot be downloaded: the Linguistic Data Consortium licenses it, as LDC93S1. Name the folder of "
            f'your copy in settings.py ({SETTING} = "...") or in the environment (SIS_{SETTING}=...).'
        )
    check_exists(source, setting=SETTING)
    parts: dict[str, list[dict[str, str]]] = {part: [] for part in _UTTERANCES}
    for part, record in _records(source):
        parts[part].append(record)
    for part, records in parts.items():
        if not records:
            raise DataError(
                f"{source} holds no utterance of TIMIT's {part} set. The setting {SETTING} must name the unpacked "
                "corpus, with files such as TRAIN/DR1/FCJF0/SI648.PHN and TEST/DR1/FELC0/SI756.PHN."
            )
        if len(records) != _UTTERANCES[part]:
            log.warning(
                "%s has %d utterances, not %d: results will not compare with others.",
                part,
                len(records),
                _UTTERANCES[part],
            )
    return parts


def _records(source: Path) -> Iterator[tuple[str, dict[str, str]]]:
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(source, followlinks=True) for name in names)
    files = {path.lower(): os.path.abspath(path) for path in paths}
    for name in sorted(files):
        if (match := _PHONE_FILE.search(name)) and (part := _part_of(match["half"], match["speaker"])):
            record = {
                "id": f"{match['speaker']}_{match['sentence']}",
                "audio": files.get(name[:-3] + "wav", files[name][:-3] + "WAV"),  # the import reports a missing one
                "text": " ".join(_read_phones(files[name])),
                "speaker": match["speaker"],
            }
            yield part, record


def _part_of(half: str, speaker: str) -> str | None:
    if half == "train":
        return "train"
    return "test" if speaker in _CORE_TEST_SPEAKERS.split() else "dev" if speaker in _DEV_SPEAKERS.split() else None


def _read_phones(path: str) -> Iterator[str]:
    for number, line in enumerate(read_lines(path), start=1):
        fields = line.split()
        if len(fields) not in (0, 3):
            raise DataError(f"{path}, line {number} is not a start, an end and a phone. Copy the file again.")
        yield from fields[2:]
