"""i6_core's jobs under our manager. Each config that they wrote is then run by the other program too."""

import ast
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from runtime.formats.corpus import Corpus
from runtime.formats.learning_rates import read_learning_rates
from runtime.returnn import ROOT
from tests import support
from tests.test_runtime.test_returnn.support import weights, write_ogg_zips
from tests.test_sisyphus.harness import Setup
from tests.test_sisyphus.test_against_rwth.conftest import checkout
from tests.tiny import WORDS


@pytest.fixture(scope="module")
def lab(tmp_path_factory, tones, returnn):
    """The finished setup of lab_setup.py."""
    paths = {"RETURNN": returnn, "MINI_RETURNN": checkout("RWTH_MINI_RETURNN"), "I6_MODELS": checkout("RWTH_I6_MODELS")}
    paths |= {"BENCHMARKS": support.ROOT / "benchmarks", "DEV": tones.dev}
    setup = Setup(tmp_path_factory.mktemp("lab"))
    for name in ("i6_core", "i6_experiments"):
        (setup.path / "recipe" / name).symlink_to(checkout(f"RWTH_{name.upper()}"))
    setup.write("recipe/paths.py", "".join(f"{name} = {str(path)!r}\n" for name, path in paths.items()))
    setup.write("config.py", Path(__file__).with_name("lab_setup.py").read_text())
    setup.write("with_blank.py", repr({word: index for index, word in enumerate(["<blank>", *WORDS])}))
    setup.write("text", "".join(f"{each.text}\n" for each in Corpus(tones.train)))
    setup.settings("engine = lambda: LocalEngine(cpus=1, gpus=0)\nCLEANUP_ENVIRONMENT = False")
    setup.write("bin/black", "#!/bin/sh\n").chmod(0o755)  # with which i6_core formats its configs
    setup.environment["PATH"] += f"{os.pathsep}{setup.path / 'bin'}"
    write_ogg_zips(tones, setup.path)
    try:
        setup.run()
    finally:
        setup.stop()
    return setup.path


def job_of(output):
    return output.resolve().parents[1]


def assert_same_training(job, folder, epochs):
    """The first gradients, each epoch's losses, and the weights after two epochs."""
    gradients = [torch.load(each / "first_gradients.pt") for each in (job / "work", folder)]
    assert any(each.abs().max() > 0.01 for each in gradients[0].values())
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)
    histories = [read_learning_rates(each / "learning_rates") for each in (job / "work", folder)]
    for epoch in range(1, epochs + 1):
        first, second = ({k.lower(): x for k, x in each[epoch].error.items()} for each in histories)
        assert first["dev_loss_ctc"] == pytest.approx(second["dev_loss_ctc"], rel=1e-4)
        assert first["train_loss_ctc"] == pytest.approx(second.get("train_loss_ctc", second.get("ctc")), rel=1e-4)
    trained = [weights(each / f"epoch.{epochs:03}.pt") for each in (job / "output/models", folder)]
    torch.testing.assert_close(*trained, rtol=1e-3, atol=1e-4)


def with_own_folder(job, folder, **keys):
    config = folder / "returnn.config"
    keys = {"model": str(folder / "epoch"), **keys}
    lines = ["", *(f"{key} = {value!r}" for key, value in keys.items())]
    text = (job / "output/returnn.config").read_text()
    config.write_text(text.replace("os.path.dirname(__file__)", repr(str(job / "output"))) + "\n".join(lines) + "\n")
    return config


def test_their_decoder_writes_its_file_through_the_hooks(lab, tones):
    found = ast.literal_eval((lab / "output/mini/search_out.py").read_text())
    assert found.keys() == {each.tag for each in Corpus(tones.dev)}


def test_mini_returnn_makes_the_updates_that_we_made(lab, python, tmp_path):
    training = job_of(lab / "output/mini/learning_rates")
    python(checkout("RWTH_MINI_RETURNN") / "rnn.py", with_own_folder(training, tmp_path), cwd=tmp_path, installed=None)
    assert_same_training(training, tmp_path, 2)

    # We go on from its checkpoint, here with RETURNN installed, which lacks the fork's modules.
    python(f"{ROOT}/rnn.py", with_own_folder(training, tmp_path, num_epochs=3), cwd=tmp_path)
    assert list(read_learning_rates(tmp_path / "learning_rates")) == [1, 2, 3]


@pytest.mark.parametrize("is_installed", [False, True])
def test_we_make_the_updates_that_returnn_made(lab, python, returnn, tmp_path, is_installed):
    job, installed = job_of(lab / "output/returnn/learning_rates"), returnn if is_installed else None
    python("-m", "runtime", "run", with_own_folder(job, tmp_path, num_epochs=2), cwd=tmp_path, installed=installed)
    assert_same_training(job, tmp_path, 2)


def test_their_callback_computes_the_prior_that_it_does_under_returnn(lab, python, returnn, tmp_path):
    job, priors = job_of(lab / "output/returnn/learning_rates"), []
    config = with_own_folder(job, tmp_path, task="forward", load=str(job / "output/models/epoch.022.pt"), max_seqs=1)
    config.write_text(config.read_text() + "forward_data = dev\n")
    for root, installed in ((returnn, None), (ROOT, None), (ROOT, returnn)):
        python(f"{root}/rnn.py", config, cwd=tmp_path, installed=installed)
        priors.append(np.loadtxt(tmp_path / "prior.txt"))
        os.remove(tmp_path / "prior.txt")
    np.testing.assert_allclose(priors[1:], [priors[0]] * 2, rtol=1e-4)


def test_returnns_checkpoint_is_searched_with_an_n_gram_and_tuned_scales(lab):
    assert float((lab / "output/wer").read_text()) < 20
