"""AN4, the census database of Carnegie Mellon University: spelt names, numbers and addresses."""

import contextlib
import hashlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import soundfile

from runtime.corpus.catalog.download import local_copy, unpacked
from runtime.errors import DataError
from runtime.formats.corpus import Utterance
from runtime.formats.text import read_lines

URL = "https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz"
SETTING = "AN4_PATH"
# Over the lexicon, the transcripts and the recordings. Archives of the same files differ.
CONTENT_SHA256 = "53a38fd6d64083cd84870ed52038c7c058357757040825e26228b0c934074328"
DEV_SPEAKERS = ("ffmm", "fnsv", "mcel", "meab", "mjgk", "mmsh", "msjm")  # of the official training set

_LEXICON = "etc/an4.dic"
_TRANSCRIPTS = {"train": "etc/an4_train.transcription", "test": "etc/an4_test.transcription"}
_LINE = re.compile(r"(?:<s>)?(?P<text>.*?)(?:</s>)? *\((?P<tag>\w+-(?P<speaker>\w+)-b)\)")


@contextlib.contextmanager
def locate(source: Path | None, download_folder: Path) -> Iterator[Path]:
    """The verified folder with `etc` and `wav`: in a folder or an archive, or else from the corpus's repository."""
    with local_copy(source, URL, download_folder, setting=SETTING) as copy, unpacked(copy) as folder:
        tops = (lexicon.parents[1] for lexicon in sorted(folder.rglob(_LEXICON)))
        top = next((top for top in tops if checksum(top) == CONTENT_SHA256), None)
        if top is None:
            raise DataError(
                f"{source or URL} holds no complete copy of AN4, with its folders etc and wav and their checksum. "
                f"Fetch {URL} and name it in the setting {SETTING}."
            )
        yield top


def checksum(top: Path) -> str:
    digest = hashlib.sha256()
    for file in (top / name for name in (_LEXICON, *_TRANSCRIPTS.values())):
        if file.is_file():
            digest.update(" ".join(read_lines(file)).encode())  # git may have changed the line ends
    for tag, file in sorted(_recordings(top).items()):
        digest.update(tag.encode() + file.read_bytes())
    return digest.hexdigest()


def utterances(top: Path, part: str, folder: Path) -> Iterator[Utterance]:
    """Those of "train", "dev" or "test", in lower case. Their audio is copied into `folder`."""
    recordings = _recordings(top)
    folder.mkdir(parents=True, exist_ok=True)
    for line in read_lines(top / _TRANSCRIPTS["test" if part == "test" else "train"]):
        if (entry := _LINE.fullmatch(line.strip())) and (entry["speaker"] in DEV_SPEAKERS) == (part == "dev"):
            audio = shutil.copyfile(recordings[entry["tag"]], folder / f"{entry['tag']}.wav")
            yield Utterance(
                tag=entry["tag"],
                text=" ".join(entry["text"].lower().split()),
                audio=str(audio),
                duration=soundfile.info(audio).duration,
                speaker=entry["speaker"],
            )


def lexicon(top: Path) -> str:
    """In CMUdict's format, with the words in lower case as the transcripts have them."""
    entries = [line.split() for line in read_lines(top / _LEXICON) if line.strip()]
    return "".join(f"{word.lower()} {' '.join(phones)}\n" for word, *phones in entries)


def _recordings(top: Path) -> dict[str, Path]:
    return {file.stem: file for file in top.glob("wav/*/*/[!.]*.wav")}
