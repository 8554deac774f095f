"""Tiny models with random weights, saved as transformers saves real ones."""

import json

import pytest
import torch

from sisyphus import gs
from tests.one_process import run_jobs, with_inputs
from tests.support import missing

TOKENS = ["<s>", "<pad>", "<unk>", "|", *"LOWMIDHG"]


@pytest.fixture(scope="session")
def transformers():
    try:
        import transformers
    except ModuleNotFoundError:
        missing("needs the extra hf")
    return transformers


@pytest.fixture(scope="session")
def save_ctc_model(transformers, tmp_path_factory):
    def save(model_type="wav2vec2", auto_class="AutoModelForCTC", tokens=TOKENS, **options):
        folder = tmp_path_factory.mktemp(model_type)
        convolutions = {"conv_dim": (8, 8), "conv_kernel": (20, 12), "conv_stride": (10, 8)}
        layers = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        positions = {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
        options |= {"vocab_size": len(tokens), "pad_token_id": 1, "initializer_range": 0.5}
        config = transformers.AutoConfig.for_model(model_type, **convolutions | layers | positions | options)
        torch.manual_seed(0)
        getattr(transformers, auto_class).from_config(config).save_pretrained(folder)
        (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
        transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
        transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000).save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def lm_folder(transformers, tmp_path_factory):
    """A GPT-2 over bytes that reads 16 of them at a time."""
    from tokenizers.pre_tokenizers import ByteLevel

    folder = tmp_path_factory.mktemp("gpt2")
    vocabulary = {token: index for index, token in enumerate(["<|endoftext|>", *sorted(ByteLevel.alphabet())])}
    transformers.GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    sizes = {"vocab_size": len(vocabulary), "n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 2}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, initializer_range=0.5)
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def save_whisper(transformers, tmp_path_factory):
    """A Whisper that hears one second, and writes up to 20 tokens."""
    from tokenizers.pre_tokenizers import ByteLevel

    def save(multilingual=True):
        folder = tmp_path_factory.mktemp("whisper")
        merges = [("Ġ", "l"), ("Ġl", "o"), ("Ġ", "m"), ("Ġ", "h")]
        names = "endoftext startoftranscript en de fr translate transcribe startofprev nospeech notimestamps"
        special = [f"<|{name}|>" for name in names.split()]
        ids = {token: i for i, token in enumerate([*sorted(ByteLevel.alphabet()), *map("".join, merges), *special])}
        tokenizer = transformers.WhisperTokenizer(vocab=ids, merges=merges, additional_special_tokens=special[1:])
        tokenizer.save_pretrained(folder)
        (folder / "normalizer.json").write_text('{"colour": "color"}')
        transformers.WhisperFeatureExtractor(feature_size=12, chunk_length=1).save_pretrained(folder)

        end = ids["<|endoftext|>"]
        tokens = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": end, "decoder_start_token_id": end + 1}
        sizes = {"d_model": 16, "num_mel_bins": 12, "max_source_positions": 50, "max_target_positions": 24}
        for part in ("encoder", "decoder"):
            sizes |= {f"{part}_layers": 2, f"{part}_attention_heads": 2, f"{part}_ffn_dim": 16}
        config = transformers.WhisperConfig(vocab_size=len(ids), init_std=0.5, **sizes, **tokens)
        torch.manual_seed(0)
        model = transformers.WhisperForConditionalGeneration(config)
        choices = {
            "lang_to_id": {name: ids[name] for name in special[2:5]},
            "task_to_id": {name: ids[f"<|{name}|>"] for name in ("translate", "transcribe")},
        }
        model.generation_config = transformers.GenerationConfig(
            **tokens,
            **(choices if multilingual else {}),
            is_multilingual=multilingual,
            no_timestamps_token_id=len(ids) - 1,
            suppress_tokens=[*range(0, end, 3), *range(end + 1, len(ids))],
            begin_suppress_tokens=[*range(1, end, 3), end],
            max_length=24,
        )
        model.save_pretrained(folder)
        return folder

    return save


@pytest.fixture
def run_job(in_process, tmp_path, monkeypatch):
    """Runs a job, and those that it needs, in this process, which has imported transformers already."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gs, "BASE_DIR", str(tmp_path))
    done = set()

    def run(job):
        due = [each for each in with_inputs([job]) if each not in done]
        run_jobs(due)
        done.update(due)
        return job

    return run
