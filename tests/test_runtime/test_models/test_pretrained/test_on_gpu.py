"""Pretrained models through the CUDA branches, under the imitation."""

import pytest

from jobs import ImportEncoder, ImportWhisper, InitModel, Recog, Train
from runtime.formats.search_output import read_best
from runtime.specs import AdamW, BeamSearch, Constant, Ctc, HuggingFace, Lora, Training
from tests.second_device import SecondDevice
from tests.test_runtime.test_models.test_pretrained.support import corpora_of

TRAINING = Training(epochs=1, optimizer=AdamW(), schedule=Constant(rate=1e-3), batch_seconds=3, precision="bfloat16")


@pytest.mark.parametrize("name", ["whisper", "whisper's encoder", "wav2vec2 with LoRA"])
def test_fine_tuning_and_search_in_bfloat16(name, save_whisper, save_ctc_model, run_job, tones):
    training = TRAINING.replace(lora=Lora(rank=2)) if "LoRA" in name else TRAINING
    source = HuggingFace(folder=save_whisper() if "whisper" in name else save_ctc_model(layerdrop=0.0))
    if name == "whisper":
        model = run_job(ImportWhisper(source)).out_model
    else:
        parts = ImportEncoder(source)
        model_def = Ctc(features=parts.out_features, encoder=parts.out_encoder)
        model = run_job(InitModel(model_def, tones.vocabulary)).out_model
    _, dev = corpora_of(tones)
    train = Train(model, dev, dev, training).set_options(device="gpu", num_workers=0)
    search = BeamSearch(size=2, max_labels_per_second=6, precision="bfloat16")
    with SecondDevice() as gpu:
        found = run_job(Recog(train.out_model, dev, search).set_options(device="gpu"))
    assert len(read_best(found.out_best.get_path())) == 6 and gpu.counts.ops["_fused_adamw_"]
