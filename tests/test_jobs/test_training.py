import numpy as np
import pytest
import torch

from jobs import InitModel, Train
from runtime.formats.checkpoint import read_checkpoint
from runtime.formats.hdf import write_hdf
from runtime.formats.learning_rates import read_learning_rates
from runtime.frontend import Dim, Tensor, batch_dim
from runtime.models import Loss
from runtime.specs import AdamW, Constant, Ref, SpecError, Training

TIME = Dim(name="time")
TRAINING = Training(epochs=3, batch_labels=100, max_seqs=4, optimizer=AdamW(), schedule=Constant(rate=0.2))


class FrameClassifier(torch.nn.Linear):
    extern_data = {
        "data": Tensor("data", [batch_dim, TIME, Dim(3)], "float32"),
        "classes": Tensor("classes", [batch_dim, TIME], "int64", sparse_dim=Dim(3)),
    }

    def __init__(self, num_classes):
        super().__init__(3, num_classes)

    def losses(self, batch):
        losses = torch.nn.functional.cross_entropy(self(batch.data["data"]).mT, batch.targets, reduction="none")
        present = torch.arange(losses.shape[1]) < batch.target_lengths[:, None]
        return {"ce": Loss((losses * present).sum(1), batch.target_lengths)}


def test_frame_labels_are_learnt_from_chunks(run, tones, tmp_path):
    labels = np.random.default_rng(0).integers(3, size=(4, 50)).astype(np.int32)
    file = tmp_path / "frames.hdf"
    write_hdf(file, ((f"s{i}", {"data": np.eye(3, dtype="f")[x], "classes": x}) for i, x in enumerate(labels)))
    start = run(InitModel(Ref(f"{__name__}:FrameClassifier", version=1), tones.vocabulary)).out_model
    job = run(Train(start, file, file, TRAINING.replace(chunking="20:10")))
    assert read_checkpoint(job.out_model.checkpoint)["step"] == 3 * 4  # four chunks a sequence, and four a batch
    assert read_learning_rates(job.out_learning_rates)[3].error["dev_loss_ce"] < 0.1


def test_malformed_chunking_is_refused_with_the_graph():
    with pytest.raises(SpecError, match="SIZE:STEP"):
        TRAINING.replace(chunking="20/10")
    with pytest.raises(SpecError, match="cannot go with speed_perturbation"):
        TRAINING.replace(chunking="20:10", speed_perturbation=[0.9, 1.1])
