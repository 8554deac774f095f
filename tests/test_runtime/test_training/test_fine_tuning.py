import shutil

import pytest
import torch

from runtime.data.datasets import open_dataset
from runtime.data.loader import load_batch
from runtime.deploy.standalone import load_standalone
from runtime.errors import MeropeError
from runtime.formats.checkpoint import read_checkpoint, read_torch_file, write_safetensors
from runtime.specs import Constant, Lora, Sgd
from runtime.specs.configs.training import InitializeConfig, SelectCheckpointConfig
from runtime.tasks import run_task
from runtime.tasks.train import build_trainer
from runtime.training.ranks import Ranks
from tests.support import missing
from tests.tiny import CONFORMER, MODEL, train_config

CPU = torch.device("cpu")
MODEL = MODEL.replace(encoder=CONFORMER)


@pytest.fixture(scope="module")
def start(tones, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("start") / "model"
    run_task(InitializeConfig(model_def=MODEL, vocabulary=tones.vocabulary, device="cpu", model=prefix))
    return prefix.with_suffix(".pt")


@pytest.fixture
def make_trainer(tones, start):
    def make(folder, start=start, **options):
        config = train_config(tones, folder, model_def=MODEL, import_model_train_epoch1=start)
        return build_trainer(config.replace(training=config.training.replace(**options)), Ranks(CPU))

    return make


@pytest.fixture
def lora():
    try:
        import peft  # noqa: F401
    except ModuleNotFoundError:
        missing("needs the extra lora")
    return Lora(rank=2, alpha=6, also_train=["*norm*"])


def changes(trainer, start):
    before = read_checkpoint(start)["model"]
    return {name: weight.detach() - before[name] for name, weight in trainer.model.named_parameters()}


def test_rate_scales_multiply_each_part_s_step(make_trainer, start, tmp_path):
    one_update = {"epochs": 1, "accumulation": 100, "optimizer": Sgd(), "schedule": Constant(rate=1)}
    plain = make_trainer(tmp_path / "plain", **one_update)
    scaled = make_trainer(tmp_path / "scaled", **one_update, rate_scales={"encoder.*": 0.5, "*.bias": 4})
    assert plain.run() and scaled.run()
    expected = changes(plain, start)
    for name, change in changes(scaled, start).items():
        factor = (0.5 if name.startswith("encoder.") else 1) * (4 if name.endswith(".bias") else 1)
        assert change.any()
        torch.testing.assert_close(change, factor * expected[name], atol=1e-6, rtol=1e-4)


def test_a_part_waits_for_exactly_its_updates(make_trainer, start, tmp_path):
    trainer = make_trainer(tmp_path, epochs=3, accumulation=100, freeze_updates={"encoder.*": 2})
    moved = []
    trainer.after_epoch.append(
        lambda: moved.append({name.split(".")[0] for name, change in changes(trainer, start).items() if change.any()})
    )
    trainer.run()
    assert moved == [{"ctc_output"}, {"ctc_output"}, {"ctc_output", "encoder"}]


def test_resuming_is_exact(make_trainer, lora, tmp_path):
    options = {"lora": lora.replace(dropout=0.1), "freeze_updates": {"encoder.*": 3}, "rate_scales": {"*lora_B*": 4}}
    make_trainer(tmp_path / "whole", **options).run()
    for _ in range(5):
        trainer = make_trainer(tmp_path / "parts", **options)
        trainer.stop_requested = True
        assert not trainer.run()
    assert make_trainer(tmp_path / "parts", **options).run()
    whole, parts = (read_checkpoint(tmp_path / name / "epoch.002.pt")["model"] for name in ("whole", "parts"))
    assert all(whole[name].equal(parts[name]) for name in whole)


def test_a_lora_checkpoint_holds_what_was_trained_and_loads_merged(make_trainer, lora, start, tones, tmp_path):
    trainer = make_trainer(tmp_path / "first", lora=lora)
    trainer.run()
    first = tmp_path / "first/epoch.002.pt"
    stored = read_torch_file(first)["model"]
    assert "ctc_output.weight" in stored and all(stored[name].any() for name in stored if "lora_B" in name)
    assert all("lora_" in name or "norm" in name or name.startswith("ctc_output.") for name in stored)
    assert (tmp_path / "first/epoch.base.pt").samefile(start)

    model, tokenizer = load_standalone(first, CPU, trust_code=False)
    batch = load_batch(open_dataset(tones.dev, model.sample_rate, tokenizer), range(6))
    adapted_loss = trainer.model.eval().losses(batch)["ctc"].total
    torch.testing.assert_close(model.losses(batch)["ctc"].total, adapted_loss, atol=1e-3, rtol=1e-4)
    second = make_trainer(tmp_path / "second", start=first, lora=lora)
    torch.testing.assert_close(second.model.eval().losses(batch)["ctc"].total, adapted_loss, atol=1e-3, rtol=1e-4)


def test_lora_starts_from_the_weights_of_a_model_folder(make_trainer, lora, start, tmp_path):
    write_safetensors(tmp_path / "model.safetensors", read_checkpoint(start))
    make_trainer(tmp_path / "run", start=tmp_path / "model.safetensors", lora=lora, epochs=1).run()
    assert read_checkpoint(tmp_path / "run/epoch.001.pt")["model"].keys() == read_checkpoint(start)["model"].keys()


def test_the_base_goes_with_the_best_checkpoint_and_is_verified(make_trainer, lora, tmp_path):
    make_trainer(tmp_path / "run", lora=lora, epochs=1).run()
    best = tmp_path / "best/checkpoint.pt"
    files = {"output_file": best, "epoch_file": tmp_path / "epoch", "model": tmp_path / "run/epoch"}
    run_task(SelectCheckpointConfig(**files, learning_rate_file=tmp_path / "run/learning_rates"))
    shutil.rmtree(tmp_path / "run")
    load_standalone(best, CPU, trust_code=False)
    (tmp_path / "best/epoch.base.pt").unlink()
    (tmp_path / "best/epoch.base.pt").write_bytes(b"of another training")
    with pytest.raises(MeropeError, match="Put that training's epoch.base.pt beside it"):
        read_checkpoint(best)


def test_patterns_that_do_nothing_are_refused(make_trainer, lora, tmp_path):
    mistakes = {
        "rate_scales: 'decoder.*' matches no": {"rate_scales": {"decoder.*": 2}},
        "freeze_updates: 'encoder.*' matches no": {"freeze": ["encoder.*"], "freeze_updates": {"encoder.*": 2}},
        "no parameter to train in the first update": {"freeze_updates": {"*": 1}},
        "'ctc_output' matches no linear layer of the backbone": {"lora": lora.replace(modules=["ctc_output"])},
    }
    for message, options in mistakes.items():
        with pytest.raises(MeropeError) as error:
            make_trainer(tmp_path, **options)
        assert message in str(error.value)
