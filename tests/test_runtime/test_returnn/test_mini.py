"""Configs for MiniReturnn."""

import ast
from pathlib import Path

import pytest
import torch

from runtime.formats.corpus import Corpus
from runtime.formats.learning_rates import read_learning_rates
from tests.test_runtime.test_returnn.support import MAINLINE, MINI, weights

HOOKS = """
task, forward = "forward", dev
def forward_init_hook(run_ctx, **_):
    from returnn.datasets.util.vocabulary import Vocabulary
    labels = Vocabulary.create_vocab(vocab_file="vocab.py", unknown_label=None).labels
    assert labels == run_ctx.engine.forward_dataset.datasets["zip"].targets.labels
    assert isinstance(run_ctx.engine._model, Net)
    run_ctx.labels, run_ctx.found = labels, {}
def forward_step(*, model, data, run_ctx, **_):
    from returnn.torch.context import get_run_ctx
    assert get_run_ctx() is run_ctx and (run_ctx.stage, run_ctx.epoch, run_ctx.device) == ("forward_step", 1, "cpu")
    assert data["labels"].dtype == torch.int32 and data["audio:size2"].tolist() == [1] * data["audio:size0"]
    for tag, labels, count in zip(data["seq_tag"], data["labels"], data["labels:size1"]):
        run_ctx.found[tag] = " ".join(run_ctx.labels[index] for index in labels[:count])
def forward_finish_hook(run_ctx, **_):
    print(run_ctx.found)
"""


def test_its_step_makes_the_updates_that_returnns_makes(run):
    plain = {"optimizer": "sgd", "max_seqs": 5}
    assert run(MINI, gradient_clip_norm=0.5, **plain) == 0
    assert run(MAINLINE, model="other/epoch", gradient_clip_global_norm=0.5, **plain) == 0
    torch.testing.assert_close(weights("net/epoch.001.pt"), weights("other/epoch.001.pt"))
    mini, other = (read_learning_rates(f"{name}/learning_rates")[1].error for name in ("net", "other"))
    assert mini["dev_loss_ctc"] == pytest.approx(other["dev_loss_ctc"])


def test_hooks_and_steps_share_the_context(run, tones, capsys):
    assert run(MINI, "--check") == run(MINI) == run(MINI + HOOKS, "--check") == run(MINI + HOOKS) == 0
    assert ast.literal_eval(capsys.readouterr().out) == {each.tag: each.text for each in Corpus(tones.dev)}


def test_a_training_goes_on_from_its_bare_optimiser_file(run):
    assert run(MINI, num_epochs=2, model="whole/epoch") == run(MINI) == 0
    torch.save(torch.load("net/epoch.001.opt.pt")["optimizer"], "net/epoch.001.opt.pt")
    assert run(MINI, num_epochs=2) == 0
    torch.testing.assert_close(weights("net/epoch.002.pt"), weights("whole/epoch.002.pt"), rtol=0, atol=0)


def test_pre_process_draws_anew_in_each_pass_and_alike_in_each_run(run, capsys):
    more = """
def _perturb(audio, sample_rate, random_state):
    return audio[: len(audio) - random_state.randint(sample_rate // 100)]
train, dev, max_seqs, batch_size = _data("train", audio={"pre_process": _perturb}), None, -1, 10**6
def train_step(*, data, run_ctx, step=train_step, **given):
    print(data["audio:size1"].tolist())
    step(data=data, run_ctx=run_ctx, **given)
"""
    assert run(MINI + more, num_epochs=2) == run(MINI + more, num_epochs=2, model="b/epoch", num_workers_per_gpu=2) == 0
    _, first, second, _, *again = capsys.readouterr().out.splitlines()
    assert first != second and again == [first, second]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("def train_step(data, **_): data['label']", "data['label'], which the dataset lacks. Did you mean 'labels'?"),
        ("def train_step(run_ctx, **_): run_ctx.engine.train_epoch()", "has no run_ctx.engine.train_epoch"),
        ("def train_step(run_ctx, **_): pass", "marked no loss"),
        ("task = 'initialize_model'; del train, dev", "No data can be generated for this model"),
        ("class CustomEngine: pass", "takes the place of the engine"),
        ("task, output_file = 'compute_priors', 'prior'", "marks none"),
        (
            "gradient_clip_norm = 1\ndef train_step(run_ctx, **_): run_ctx.mark_as_loss(torch.tensor(1e99), 'big')",
            "The loss 'big' is not finite",
        ),
    ],
)
def test_what_it_cannot_do_is_named(run, capsys, more, message):
    assert run(MINI + more) == 2
    assert message in capsys.readouterr().err


LM = """
task, allow_random_model_init, device = "forward", True, "cpu"
import torch
def get_model(**_): return torch.nn.Linear(1, 1)
def forward_step(data, run_ctx, **_):
    for key in ("data", "delayed"):
        print({tag: x[:n].tolist() for tag, x, n in zip(data["seq_tag"], data[key], data[key + ":size1"])})
forward = {
    "class": "LmDataset", "corpus_file": lambda: cf("text"), "orth_symbols_map_file": "symbols",
    "orth_replace_map_file": "", "seq_end_symbol": "</s>", "unknown_symbol": "?", "add_delayed_seq_data": True,
    "delayed_seq_data_start_symbol": "</s>", "auto_replace_unknown_symbol": True, **options,
}
"""


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ({"word_based": True}, [[1, 3, 0], [5, 4, 0]]),
        ({"word_end_symbol": "_"}, [[1, 6, 3, 6, 0], [1, 2, 6, 4, 6, 0]]),
    ],
)
@pytest.mark.parametrize("symbols", ["</s> 0\na 1\nb 2\n[NOISE] 3\n? 4\nab 5\n_ 6\n", None])
def test_lm_dataset_serves_each_line_and_its_delayed_copy(run, capsys, options, lines, symbols):
    Path("text").write_bytes("\ufeff(a)  [noise]\r\n\r\nab ü\r\n".encode())
    Path("symbols").write_text(
        symbols or repr({x: i for i, x in enumerate(["</s>", "a", "b", "[NOISE]", "?", "ab", "_"])})
    )
    assert run(f"options = {options}{LM}") == 0
    data, delayed = map(ast.literal_eval, capsys.readouterr().out.splitlines())
    assert data == {"line-0": lines[0], "line-1": lines[1]}
    assert delayed == {tag: [0, *labels[:-1]] for tag, labels in data.items()}
    assert run(f"options = {options | {'auto_replace_unknown_symbol': False}}{LM}") == 2
    assert "line-1: LmDataset has no symbol 'ü'" in capsys.readouterr().err
