"""The English prompts of the Asterisk telephone system, spoken by Allison Smith (CC BY-SA 3.0)."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import soundfile

from runtime.errors import DataError
from runtime.formats.corpus import Utterance
from runtime.formats.text import read_lines

SETTING = "ASTERISK_PROMPTS_PATH"
DEBIAN_AUDIO = Path("/usr/share/asterisk/sounds/en_US_f_Allison")
DEBIAN_TRANSCRIPTS = Path("/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz")

_REMEDY = (
    "Install Debian's asterisk-core-sounds-en and asterisk-core-sounds-en-wav, or unpack Asterisk's "
    f"asterisk-core-sounds-en-wav archive and name its folder in the setting {SETTING}."
)
_SPELLING_FOLDERS = ("digits/", "letters/", "phonetic/")  # parts that numbers and names are put together from
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_KEYS = {"*": "star", "#": "pound", **{str(digit): word for digit, word in enumerate(_DIGITS)}}
_REMARK = re.compile(r"\(.*?\)|\[.*?\]|<.*?>")
# Numbers of several digits, addresses and abbreviations: their spelling does not tell what was said.
_UNCLEAR = re.compile(r"\d\w|\w\d|\w\.\w|[A-Z]{2}")
_SHARES = ("test", "dev", "train", "train")


@dataclass(frozen=True)
class Prompt:
    name: str
    sentences: tuple[str, ...]  # lower case, without punctuation

    @property
    def text(self) -> str:
        return " ".join(self.sentences)


def load_parts(folder: Path | None) -> dict[str, list[Utterance]]:
    """Train, dev and test, from `folder` or else from Debian's packages."""
    audio = folder or DEBIAN_AUDIO
    candidates = [audio / "core-sounds-en.txt", audio / "core-sounds-en.txt.gz", DEBIAN_TRANSCRIPTS]
    transcripts = next((file for file in candidates if file.is_file()), None)
    if transcripts is None:
        raise DataError(f"The transcripts of the prompts are neither in {audio} nor in {DEBIAN_TRANSCRIPTS}. {_REMEDY}")
    prompts = list(read_prompts(transcripts))
    present = [prompt for prompt in prompts if (audio / f"{prompt.name}.wav").is_file()]
    if len(present) <= 0.9 * len(prompts):  # Each release lists a few that it does not ship.
        raise DataError(f"{audio} has WAV files for {len(present)} of {len(prompts)} prompts. {_REMEDY}")
    return {part: [_utterance(prompt, audio) for prompt in members] for part, members in split(present).items()}


def read_prompts(transcripts: Path) -> Iterator[Prompt]:
    """The prompts of a file of `name: text` lines whose spoken words follow from the text."""
    for line in read_lines(transcripts):
        name, _, text = line.partition(":")
        text = _REMARK.sub(" ", text)
        if name.startswith((";", *_SPELLING_FOLDERS)) or _UNCLEAR.search(text):
            continue
        sentences = (re.findall(r"[a-z']+|[\d*#]", sentence) for sentence in re.split(r"[.?!]", text.lower()))
        if spoken := tuple(" ".join(_KEYS.get(word, word) for word in words) for words in sentences if words):
            yield Prompt(name.strip(), spoken)


def split(prompts: Sequence[Prompt]) -> dict[str, list[Prompt]]:
    """No test sentence occurs in dev or train, nor a dev sentence in train, not even inside a longer one.

    A hash of its text offers a quarter of the prompts to test and a quarter to dev. Those that break the rule go to
    train, until none does.
    """
    parts: dict[str, list[Prompt]] = {"train": [], "dev": [], "test": []}
    for prompt in prompts:
        parts[_SHARES[hashlib.sha256(prompt.text.encode()).digest()[0] % len(_SHARES)]].append(prompt)
    while True:
        known = _repeating(parts["dev"], parts["train"]) + _repeating(parts["test"], parts["train"] + parts["dev"])
        if not known:
            return parts
        parts = {part: [prompt for prompt in members if prompt not in known] for part, members in parts.items()}
        parts["train"] += known


def _repeating(prompts: list[Prompt], others: list[Prompt]) -> list[Prompt]:
    """Those of `prompts` that have a sentence which occurs in `others`."""
    text = "\n".join(f" {other.text} " for other in others)
    return [prompt for prompt in prompts if any(f" {sentence} " in text for sentence in prompt.sentences)]


def _utterance(prompt: Prompt, folder: Path) -> Utterance:
    file = folder / f"{prompt.name}.wav"
    try:
        duration = soundfile.info(file).duration
    except soundfile.LibsndfileError as error:
        raise DataError(f"Cannot read {file}: {error} {_REMEDY}") from None
    return Utterance(tag=prompt.name, text=prompt.text, audio=str(file), duration=duration, speaker="allison")
