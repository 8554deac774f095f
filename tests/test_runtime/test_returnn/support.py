import zipfile

from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.corpus import Corpus
from tests.tiny import WORDS

# As i6_core writes it: every default spelt out, and keys that only some versions read.
DATA = """#!rnn.py
import torch

def _data(name, **options):
    audio = {"features": "raw", "peak_normalization": False, "preemphasis": None, **options.pop("audio", {})}
    archive = {
        "class": "OggZipDataset", "path": f"{name}.zip", "audio": audio, "use_cache_manager": True,
        "targets": {"vocab_file": "vocab.py", "unknown_label": None}, "segment_file": None, "epoch_wise_filter": None,
        "partition_epoch": None, **options,
    }
    streams = {"audio": ("zip", "data"), "labels": ("zip", "classes")}
    return {"class": "MetaDataset", "datasets": {"zip": archive}, "data_map": streams, "seq_order_control_dataset": "zip"}

train, dev = _data("train", seq_ordering="laplace:.6"), _data("dev")
backend, device, target, tf_log_dir, use_horovod = "torch", "cpu", "classes", "log", True
batch_size, max_seqs, max_seq_length = 100000, 6, {"audio_features": 1}
optimizer, learning_rates = {"class": "adamw", "epsilon": 1e-8, "weight_decay": 0.1}, [0.05]
num_epochs, model, num_workers_per_gpu, stop_on_nonfinite_train_score = 1, "net/epoch", 0, True
config = {}
locals().update(**config)

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.output = torch.nn.Parameter(torch.ones(41)), torch.nn.Linear(41, 4)

    def forward(self, audio, lengths):
        spectra = torch.fft.rfft(audio[:, :, 0].unfold(1, 80, 440)).abs()
        return self.output(self.gain * spectra.log1p()).log_softmax(2), (lengths - 80) // 440 + 1

def get_model(**_):
    torch.manual_seed(0)
    return Net()

def _ctc(model, audio, lengths, labels, counts, blank=3):
    log_probs, frames = model(audio, lengths)
    return torch.nn.functional.ctc_loss(log_probs.transpose(0, 1), labels, frames, counts, blank, "sum")
"""  # noqa: E501

MINI = f"""{DATA}
def train_step(*, model, data, run_ctx, **_):
    loss = _ctc(model, data["audio"], data["audio:size1"], data["labels"], data["labels:size1"])
    run_ctx.mark_as_loss(name="ctc", loss=loss, inv_norm_factor=data["labels:size1"].sum())
"""

MAINLINE = f"""{DATA}
import returnn.frontend as rf
from returnn.tensor import Dim, batch_dim, single_step_dim
from returnn.tensor.marked_dim import ImplicitDynSizeDim, ImplicitSparseDim

time_dim = Dim(description="time", dimension=None, kind=Dim.Types.Spatial)
extern_data = {{"audio": {{"dim_tags": [batch_dim, time_dim, Dim(1)]}}, "labels": {{"dim": 3, "sparse": True}}}}

def train_step(*, model, extern_data, **_):
    audio, labels = extern_data["audio"], extern_data["labels"]
    counts = labels.dims[1].dyn_size_ext
    loss = _ctc(model, audio.raw_tensor, time_dim.dyn_size_ext.raw_tensor, labels.raw_tensor, counts.raw_tensor)
    count = rf.reduce_sum(counts, axis=batch_dim)
    rf.get_run_ctx().mark_as_loss(name="ctc", loss=loss, custom_inv_norm_factor=count, use_normalized_loss=True)
"""


def write_ogg_zips(tones, folder):
    (folder / "vocab.py").write_text(repr({word: index for index, word in enumerate(WORDS)}))
    for name in ("train", "dev"):
        with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
            entries = []
            for each in Corpus(getattr(tones, name)):
                archive.write(each.audio, f"{name}/{each.tag}.wav")
                entries.append(
                    {"file": f"{each.tag}.wav", "seq_name": each.tag, "text": each.text, "duration": each.duration}
                )
            archive.writestr(f"{name}.txt", repr(entries))


def weights(file):
    return dict(read_checkpoint(file)["model"])
