"""AN4, LibriSpeech and TIMIT in their real layouts and file formats, with a few short utterances of noise."""

import gzip
import itertools
import random
import typing

import numpy as np
import soundfile

from runtime.specs.configs.corpora import LibriSpeechPart

SENTENCES = ["THE CAT SAT", "IT'S A HAT", "THAT IS THE SEA"]
AN4_SENTENCES = ["YES", "M A", "ENTER A TEN"]
AN4_LEXICON = "A  AH\nA(2)  EY\nENTER  EH N ER\nENTER(2)  EH N T ER\nM  EH M\nTEN  T EH N\nYES  Y EH S\n"
TIMIT_PHONES = """
    aa ae ah ao aw ax ax-h axr ay b bcl ch d dcl dh dx eh el em en eng epi er ey f g gcl h# hh hv ih ix iy jh k kcl
    l m n ng nx ow oy p pau pcl q r s sh t tcl th uh uw ux v w y z zh
"""
# A speaker of the core test set, one of the development set, and one of neither.
TIMIT_SPEAKERS = ["TRAIN/DR1/FCJF0", "TRAIN/DR2/MARC0", "TEST/DR1/FELC0", "TEST/DR1/FAKS0", "TEST/DR2/MABW0"]
TIMIT_SENTENCES = ["SA1", "SI648", "SX37", "SX127", "SX217"]


def write_noise(path, seconds, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(list(path.name.encode())).normal(scale=0.1, size=round(16000 * seconds))
    soundfile.write(path, samples, 16000, **options)


def write_librispeech(folder):
    """Returns the folder that holds the parts."""
    top = folder / "LibriSpeech"
    for speaker, part in enumerate(typing.get_args(LibriSpeechPart), start=101):
        chapter = top / part / str(speaker) / "7"
        transcripts = {f"{speaker}-7-{index:04d}": text for index, text in enumerate(SENTENCES)}
        for tag in transcripts:
            write_noise(chapter / f"{tag}.flac", 1.0)
        (chapter / f"{speaker}-7.trans.txt").write_text("".join(f"{tag} {text}\n" for tag, text in transcripts.items()))
    (top / "README.TXT").write_text("About the corpus\n")
    text = "\n" + "".join(f"{line}\n" for line in [*SENTENCES, "A ZEBRA"] * 5)  # the real one begins with an empty line
    (top / "librispeech-lm-norm.txt.gz").write_bytes(gzip.compress(text.encode()))
    return top


def write_an4(folder):
    """Two training speakers, one of dev and one of test. Returns the folder with `etc` and `wav`."""
    top = folder / "an4"
    (top / "etc").mkdir(parents=True)
    (top / "etc/an4.dic").write_text(AN4_LEXICON)
    parts = [("train", "an4_clstk", "<s> {} </s>", ["fash", "ffmm", "mwhw"]), ("test", "an4test_clstk", "{}", ["fcaw"])]
    for part, recordings, form, speakers in parts:
        lines = []
        for speaker, (index, text) in itertools.product(speakers, enumerate(AN4_SENTENCES)):
            tag = f"an{index}-{speaker}-b"
            write_noise(top / "wav" / recordings / speaker / f"{tag}.wav", 1.0)
            lines.append(f"{form.format(text)} ({tag})\n")
        (top / f"etc/an4_{part}.transcription").write_text("".join(lines))
    return top


def write_timit(folder, spell=str.upper):
    """Each speaker says all 61 phones. `spell` gives the case of the file names."""
    for speaker in TIMIT_SPEAKERS:
        phones = random.Random(speaker).sample(TIMIT_PHONES.split(), 61)
        for index, sentence in enumerate(TIMIT_SENTENCES):
            name = f"TIMIT/{speaker}/{sentence}"
            write_noise(folder / spell(f"{name}.WAV"), 1.0, format="NIST")
            lines = [f"{900 * i} {900 * (i + 1)} {phone}\n" for i, phone in enumerate(phones[index % 4 :: 4])]
            (folder / spell(f"{name}.PHN")).write_text("".join(lines))
            (folder / spell(f"{name}.TXT")).write_text("0 16000 Some words.\n")
    return folder
