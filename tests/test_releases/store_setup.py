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
from recipe import asr, corpora, lm
from runtime.specs import *
from sisyphus import tk

FEATURES = LogMel(sample_rate=8000, bins=16, normalize="overall")
SUBSAMPLING = Subsampling(channels=8)
BLSTM = Blstm(layers=1, dim=8, subsampling=SUBSAMPLING)
CONFORMER = Conformer(layers=1, dim=8, heads=2, kernel=3, feed_forward_factor=1, subsampling=SUBSAMPLING)
DECODER = TransformerDecoder(layers=1, dim=8, heads=2, feed_forward_factor=1)
TRAINING = Training(epochs=2, batch_seconds=2, optimizer=AdamW(), schedule=Constant(rate=0.02))


def py():
    data = corpora.own_data("tones", "data/train.csv", "data/dev.csv", "data/dev.csv", unit="word")
    ctc = asr.train("ctc", Ctc(features=FEATURES, encoder=CONFORMER), data, TRAINING).average(best=2)
    rnnt = asr.train("rnnt", Transducer(features=FEATURES, encoder=BLSTM, joint_dim=8, predictor=StatelessDecoder(dim=8)), data, TRAINING)
    attention = asr.train("attention", Attention(features=FEATURES, encoder=BLSTM, decoder=DECODER), data, TRAINING)
    neural = lm.train_lstm("lstm", data, layers=1, dim=8, training=lm.TRAINING.replace(epochs=1))
    fused = BeamSearch(size=4, lm=lm.train_ngram("bigram", data, order=2), prior=asr.prior(ctc, data.dev))
    results = {
        "ctc": asr.recognize(ctc, data.tests, asr.tune_scales(ctc, data.dev, fused)),
        "rnnt": asr.recognize(rnnt.last(), data.tests, BeamSearch(size=4, lm=neural)),
        "attention": asr.recognize(attention.last(), data.tests, BeamSearch(size=4, ctc=True)),
    }
    asr.report("tones", results, data)
    tk.register_output("model.pt", ctc.checkpoint)
"""  # noqa: E501


def write_setup(folder):
    (folder / "data").mkdir(parents=True)
    for name, size in ("train", 12), ("dev", 3):
        corpus = tone_corpus(folder / "data", name, size)
        rows = [f"{Path(utterance.audio).name},{utterance.text}\n" for utterance in Corpus(corpus)]
        corpus.with_suffix(".csv").write_text("audio,text\n" + "".join(rows))
        corpus.unlink()
    shutil.copytree(ROOT / "recipe", folder / "recipe")
    shutil.copy(ROOT / "settings.py", folder)
    (folder / "experiment.py").write_text(EXPERIMENT)


def main():
    write_setup(ORIGIN)
    subprocess.run([*SIS, "manager", "-r", "experiment.py"], cwd=ORIGIN, check=True)
    with tarfile.open(Path(__file__).with_name(f"setup-{__version__}.tar.xz"), "x:xz") as archive:
        archive.add(ORIGIN, ".", filter=lambda member: None if "__pycache__" in member.name else member)
    shutil.rmtree(ORIGIN)


if __name__ == "__main__":
    main()
