"""Runs a tiny setup with this version and stores all of it, as `setup-<version>.tar.xz` beside this file.

    python -m tests.test_releases.store_setup

An archive is never made again: it stands for what the users of that version have on their disks.
"""

import shutil
import subprocess
import tarfile
from pathlib import Path

from runtime import __version__
from runtime.formats.corpus import Corpus
from tests.support import ROOT
from tests.test_sisyphus.harness import SIS
from tests.tiny import tone_corpus

ORIGIN = Path("/tmp/merope-setup")

EXPERIMENT = """\
from jobs import *
from recipe import asr, corpora, lm
from recipe.own import CountBytes, Mixer, Remember
from runtime.specs import *
from sisyphus import tk

FEATURES = LogMel(sample_rate=8000, bins=16, normalize="corpus")
CONVNEXT = ConvNext(layers=1, dim=8, kernel=3, stochastic_depth=0.1)
ZIPFORMER = Zipformer(
    layers=[1], dims=[8], feed_forward_dims=[8], downsampling=[2], heads=[1], kernels=[3], query_dim=4, value_dim=4,
    channels=(2, 2, 2),
)
TRAINING = Training(epochs=2, batch_seconds=2, optimizer=Muon(), schedule=Constant(rate=0.02), ema_decay=0.9)


def py():
    plain = Normalization(ignore_case=True)
    data = corpora.own_data("tones", "data/train.csv", "data/dev.csv", "data/dev.csv", unit="word", normalization=plain)
    phones = asr.with_phones(data, "data/lexicon.txt", word_final=True)
    mix = Mix(corpora={"all": data.train, "short": FilterCorpus(data.train, max_seconds=0.5).out_corpus})
    scaled = TRAINING.replace(optimizer=ScaledAdam(), schedule=Eden(), transforms=[Gain(), JoinUtterances(max_seconds=1)])

    ctc = asr.train("ctc", Ctc(features=FEATURES, encoder=CONVNEXT, consistency=0.2), phones, TRAINING).average(best=2)
    hmm = Hmm(features=FEATURES.replace(normalize="speaker"), encoder=Mixer(dim=8), prior_scale=0.3)
    hmm = asr.train("hmm", hmm, phones, TRAINING).last()
    rnnt = Transducer(features=FEATURES, encoder=ZIPFORMER, joint_dim=8, predictor=StatelessDecoder(dim=8), prune=2)
    rnnt = asr.train("rnnt", rnnt, data, scaled, mix=mix, eval_datasets={"devtrain": data.train}).last()

    search = LexiconSearch(lm=lm.train_ngram("bigram", data, order=2), size=4, prior=asr.prior(ctc, data.dev))
    results = {
        "ctc": asr.recognize(ctc, data.tests, asr.tune_scales(ctc, data.dev, search)),
        "ctc + hmm": asr.combine([ctc, hmm], data, search),
        "rnnt": asr.recognize(rnnt, data.tests, BeamSearch(size=4)),
    }
    asr.report("tones", results, data)
    asr.pack("packed", results["ctc"], data)

    lattices = Recog(hmm, data.dev, search.replace(prior=None), lattices=True).out_lattices
    rescored = RescoreLattices(lattices, "lm", lm.train_ngram("trigram", data, order=3)).out_lattices
    tk.register_output("best", LatticeConfidences(rescored, data.dev).out_best)
    tk.register_output("model.onnx", ExportOnnx(ctc, search=search).out_onnx)
    tk.register_output("bytes", CountBytes(data.text).out_count)
    tk.register_output("spec", Remember(CONVNEXT, scaled).out_text)
"""  # noqa: E501

OWN = """\
from jobs import RuntimeJob
from runtime.specs import Encoder, File, PositiveInt
from sisyphus import Job, Task


class Mixer(Encoder, kind="lab-mixer/1", builds="recipe.mixer:Mixer"):
    dim: PositiveInt


def count_bytes(text, out_count):
    out_count.write_text(repr(text.stat().st_size))


class CountBytes(RuntimeJob, kind="lab-count-bytes/1", builds=count_bytes):
    text: File

    def declare(self):
        self.out_count = self.output_var("count")


class Remember(Job):
    def __init__(self, *specs):
        self.specs = specs
        self.out_text = self.output_var("text")

    def tasks(self):
        yield Task("run", mini_task=True)

    def run(self):
        self.out_text.set(repr(self.specs))
"""

MIXER = """\
from torch import nn


class Mixer(nn.Module):
    def __init__(self, spec, input_dim):
        super().__init__()
        self.stride, self.output_dim = 2, spec.dim
        self.mix = nn.Linear(input_dim, spec.dim)

    def forward(self, features, lengths):
        return self.mix(features[:, ::2]), (lengths + 1) // 2
"""


def write_setup(folder):
    (folder / "data").mkdir(parents=True)
    for name, size in ("train", 12), ("dev", 3):
        corpus = tone_corpus(folder / "data", name, size)
        rows = [f"{Path(utterance.audio).name},{utterance.text},{name}\n" for utterance in Corpus(corpus)]
        corpus.with_suffix(".csv").write_text("audio,text,speaker\n" + "".join(rows))
        corpus.unlink()
    shutil.copytree(ROOT / "recipe", folder / "recipe")
    shutil.copy(ROOT / "settings.py", folder)
    (folder / "data/lexicon.txt").write_text("low L\nmid M\nmid(2) M H\nhigh H L\n")
    (folder / "recipe/own.py").write_text(OWN)
    (folder / "recipe/mixer.py").write_text(MIXER)
    (folder / "experiment.py").write_text(EXPERIMENT)


def main():
    write_setup(ORIGIN)
    subprocess.run([*SIS, "manager", "-r", "experiment.py"], cwd=ORIGIN, check=True)
    with tarfile.open(Path(__file__).with_name(f"setup-{__version__}.tar.xz"), "x:xz") as archive:
        archive.add(ORIGIN, ".", filter=lambda member: None if "__pycache__" in member.name else member)
    shutil.rmtree(ORIGIN)


if __name__ == "__main__":
    main()
