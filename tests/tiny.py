"""A corpus and models so small that they train in a second: each word is a tone."""

import dataclasses
from pathlib import Path

import numpy as np

from runtime.formats.audio import write_audio
from runtime.formats.corpus import Utterance, write_corpus
from runtime.specs import AdamW, Blstm, Conformer, Ctc, LogMel, OneCycle, SpecAugment, Vocabulary, Zipformer
from runtime.specs.configs.training import TrainConfig

RATE = 8000
WORDS = ("low", "mid", "high")
FEATURES = LogMel(sample_rate=RATE, bins=16, normalize="overall")
BLSTM = Blstm(layers=1, dim=16)
CONFORMER = Conformer(layers=1, dim=16, heads=2, kernel=3)
ZIPFORMER = Zipformer(
    layers=(1, 1),
    dims=(16, 12),
    feed_forward_dims=(16, 16),
    downsampling=(1, 2),
    heads=(2, 1),
    kernels=(3, 5),
    query_dim=4,
    value_dim=4,
    channels=(2, 4, 4),
)
MODEL = Ctc(encoder=BLSTM, features=FEATURES, spec_augment=SpecAugment(max_frames=2, max_bins=1))


@dataclasses.dataclass
class Tones:
    train: Path
    dev: Path
    vocabulary: Vocabulary


def write_tones(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    vocabulary = Vocabulary(file=folder / "vocab.txt", unit="word")
    return Tones(tone_corpus(folder, "train", 24), tone_corpus(folder, "dev", 6), vocabulary)


def tone_corpus(folder, name, size):
    rng = np.random.default_rng(size)
    utterances = []
    for number in range(size):
        labels = rng.integers(len(WORDS), size=rng.integers(1, 4))
        time = np.arange(int(0.16 * RATE)) / RATE
        gap = np.zeros(int(0.06 * RATE))
        audio = np.concatenate(
            [x for label in labels for x in (0.3 * np.sin(2 * np.pi * 900 * (label + 1) * time), gap)]
        )
        file = folder / f"{name}-{number}.wav"
        write_audio(file, audio + rng.normal(scale=0.003, size=len(audio)), RATE)
        text = " ".join(WORDS[label] for label in labels)
        utterances.append(Utterance(tag=f"{name}-{number}", text=text, audio=str(file), duration=len(audio) / RATE))
    write_corpus(folder / f"{name}.jsonl", utterances)
    return folder / f"{name}.jsonl"


def train_config(tones, folder, **changes):
    keys = {
        "device": "cpu",
        "model_def": MODEL,
        "vocabulary": tones.vocabulary,
        "train": tones.train,
        "dev": tones.dev,
        "batching": "laplace:2",
        "batch_size": 2 * RATE,
        "num_epochs": 2,
        "optimizer": AdamW(),
        "schedule": OneCycle(peak=2e-2),
        "model": folder / "epoch",
        "num_workers": 0,
    }
    return TrainConfig.from_keys(keys | changes)


def changed(config, **keys):
    """With flat keys such as `num_epochs` too."""
    return type(config).from_keys(vars(config) | keys)
