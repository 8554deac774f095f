"""Tiny models of each family, trained under the imitation of a GPU."""

import os

from runtime import specs as s
from runtime.tasks import run_task
from runtime.tasks.train import build_trainer
from runtime.training.ranks import Ranks
from tests.second_device import GPU, SecondDevice
from tests.tiny import BLSTM, CONFORMER, FEATURES, train_config

KERNELS = os.environ.get("SECOND_DEVICE_KERNELS", "numba")
TRANSFORMER, LSTM = s.TransformerDecoder(layers=1, dim=16, heads=2), s.LstmDecoder(layers=2, dim=16)
COMMON = {"features": FEATURES, "spec_augment": s.SpecAugment(max_frames=2, max_bins=1)}
MODELS = {
    "lm": s.NeuralLm(decoder=TRANSFORMER, tie_embeddings=True),
    "lstm_lm": s.NeuralLm(decoder=LSTM),
    "ctc": s.Ctc(encoder=BLSTM.replace(layers=2), **COMMON),
    "transducer": s.Transducer(encoder=CONFORMER, joint_dim=16, **COMMON),
    "monotonic": s.Transducer(encoder=CONFORMER, joint_dim=16, predictor=LSTM, monotonic=True, **COMMON),
    "pruned": s.Transducer(encoder=CONFORMER, joint_dim=16, prune=3, **COMMON),
    "attention": s.Attention(encoder=CONFORMER, decoder=TRANSFORMER, **COMMON),
    "hmm": s.Hmm(encoder=CONFORMER, prior_scale=0.3, **COMMON),
}
ARPA = "\\data\\\nngram 1=6\n\n\\1-grams:\n-1\t<unk>\n-99\t<s>\n-1\t</s>\n-.6\tlow\n-.6\tmid\n-.6\thigh\n\n\\end\\\n"


class World:
    def __init__(self, folder, tones):
        self.folder, self.tones, self.models = folder, tones, {}
        (folder / "text.txt").write_text("low mid\nhigh\nmid mid low\n")
        (folder / "lm.arpa").write_text(ARPA)

    def config(self, name, folder, **changes):
        data = self.folder / "text.txt" if name.endswith("lm") else self.tones.dev
        fixed = {"device": "gpu", "model_def": MODELS[name], "train": data, "dev": data, "num_epochs": 1}
        return train_config(self.tones, folder, **fixed | changes)

    def model(self, name):
        if name not in self.models:
            run(self.config(name, self.folder / name))
            file, vocabulary = self.folder / name / "epoch.001.pt", self.tones.vocabulary
            self.models[name] = s.TrainedModel(model_def=MODELS[name], vocabulary=vocabulary, checkpoint=file)
        return self.models[name]

    def keys(self, name, device="gpu"):
        return keys_of(self.model(name), device)


def keys_of(model, device="gpu"):
    return {"device": device, "model_def": model.model_def, "vocabulary": model.vocabulary, "load": model.checkpoint}


def run(config):
    with SecondDevice(KERNELS) as gpu:
        run_task(config)
    assert gpu.counts.launches
    return gpu.counts


def counts_of_an_update(config):
    """All from one update to the same point of the next, with one batch in each."""
    seen = []
    with SecondDevice(KERNELS) as gpu:

        def note(learning_rate):
            seen.append(type(gpu.counts)())
            vars(seen[-1]).update(vars(gpu.counts))
            gpu.counts.reset()
            return learning_rate

        training = config.training.replace(max_seqs=2)
        config = config.replace(training=training, dev=None, dynamic_learning_rate=note)
        build_trainer(config, Ranks(GPU)).run()
    assert len(seen) > 1
    return seen[-1]
