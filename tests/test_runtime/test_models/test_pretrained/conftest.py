"""Tiny models with random weights, saved as transformers saves real ones."""

import json

import pytest
import torch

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
        config = transformers.AutoConfig.for_model(model_type, **convolutions, **layers, **positions, **options)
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
