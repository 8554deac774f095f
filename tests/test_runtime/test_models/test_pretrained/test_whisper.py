import json
import random
import string

import numpy as np
import pytest
import soundfile
import torch

from jobs import ImportWhisper, Recog, Rescore, Score, Train
from jobs._config import resolve
from recipe import asr, corpora, lm
from runtime import cli
from runtime.data.batch import INPUT, TARGET, collate
from runtime.errors import MeropeError
from runtime.formats.learning_rates import read_learning_rates
from runtime.formats.search_output import read_best, read_nbest
from runtime.search.fusing import LoadedNgram
from runtime.search.labels import padded_labels
from runtime.search.recognizer import Recognizer
from runtime.specs import (
    AdamW,
    BeamSearch,
    Constant,
    Greedy,
    HuggingFace,
    Lora,
    Ngram,
    Normalization,
    PretrainedEncoder,
    Training,
    Whisper,
)
from runtime.testing import check_family
from runtime.text.normalization import normalize
from runtime.text.tokenizer import Tokenizer
from tests.support import missing
from tests.test_runtime.test_models.test_pretrained.support import corpora_of, load


@pytest.fixture(scope="module")
def source(save_whisper):
    return HuggingFace(folder=save_whisper())


def sounds():
    rng = np.random.default_rng(0)
    lengths = [16000, 9000, 3001, 12000, 700]
    return [
        np.float32(np.sin(np.arange(n) * rng.uniform(0.1, 3)) + rng.normal(size=n) * rng.random() ** 4) for n in lengths
    ]


def recognize(model, tokenizer, recordings, search):
    batch = collate(list(map(str, range(len(recordings)))), [{INPUT: samples} for samples in recordings])
    return Recognizer(model, tokenizer, search)(batch.audio, batch.audio_lengths)


def generate(transformers, location, recordings, **options):
    """The tokens of text that transformers finds, and their words."""
    processor = transformers.AutoProcessor.from_pretrained(location)
    network = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(location)
    inputs = processor(recordings, sampling_rate=16000, return_tensors="pt").input_features
    end = network.config.eos_token_id
    rows = [tuple(token for token in row if token < end) for row in network.generate(inputs, **options).tolist()]
    return rows, [" ".join(processor.tokenizer.decode(row).split()) for row in rows]


@pytest.mark.parametrize(
    "multilingual, ours, theirs",
    [
        (True, {"language": "de"}, {"language": "de"}),
        (True, {"language": "fr", "translate": True}, {"language": "fr", "task": "translate"}),
        (True, {}, {"task": "transcribe"}),
        (False, {"language": "en"}, {}),
    ],
    ids=["given", "translating", "detected", "english-only"],
)
def test_greedy_search_gives_the_original_s_tokens(transformers, save_whisper, run_job, multilingual, ours, theirs):
    folder = save_whisper(multilingual)
    model, tokenizer = load(run_job(ImportWhisper(HuggingFace(folder=folder), **ours)).out_model)
    found = [best.labels for lists in recognize(model, tokenizer, sounds(), Greedy()) for best in lists.values()]
    assert found == generate(transformers, folder, sounds(), **theirs)[0]
    assert len(set(found)) > 1


def test_whisper_tiny_gives_the_original_s_words(transformers, shared, run_job):
    name = "openai/whisper-tiny"
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        missing(f"needs {name} from the hub")
    recordings = [soundfile.read(shared / "data/librispeech-chapter/1272-135031-0005.flac", dtype="float32")[0]]
    model, tokenizer = load(run_job(ImportWhisper(HuggingFace(name=name))).out_model)
    [found] = recognize(model, tokenizer, recordings, Greedy())
    assert list(found) == generate(transformers, name, recordings)[1]
    assert len(next(iter(found)).split()) > 5


@pytest.mark.parametrize("fill_window", [True, False])
def test_the_contract_of_a_family(source, run_job, fill_window):
    spec = resolve(run_job(ImportWhisper(source, fill_window=fill_window)).out_model.model_def)
    check_family(spec.replace(generation={**spec.generation, "end": 3, "suppressed": [], "suppressed_first": [3]}))


def test_the_scores_of_an_nbest_list_are_the_forced_ones(source, run_job):
    model, tokenizer = load(run_job(ImportWhisper(source)).out_model)
    for samples, found in zip(sounds(), recognize(model, tokenizer, sounds(), BeamSearch(size=4)), strict=True):
        [frames], _ = model.encode(torch.from_numpy(samples)[None], torch.tensor([len(samples)]))
        labels = [each.labels for each in found.values()] + [[5] * 21]  # one more than the decoder has room for
        forced = model.decoding().forced_scores(frames, *padded_labels(labels, frames.device)).tolist()
        assert forced == pytest.approx([*(each.scores["am"] for each in found.values()), -np.inf], abs=1e-2)
        with torch.no_grad():
            times = model.decoding().label_times(frames, labels[0])
        edges = [edge for time in times for edge in (time.start, time.end)]
        assert edges == sorted(edges) and edges[-1] <= len(samples) / 320


def test_the_tokenizer_equals_the_original(transformers, source, run_job):
    tokenizer = Tokenizer.from_state(load(run_job(ImportWhisper(source)).out_model)[1].state())
    original, rng = transformers.AutoTokenizer.from_pretrained(source.folder), random.Random(0)
    for _ in range(100):
        text = " ".join("".join(rng.choices("lomh'1,àß▁語🙂<|>", k=rng.randint(1, 5))) for _ in range(3))
        labels = tokenizer.encode(text)
        assert labels == original.encode(" " + text, add_special_tokens=False)
        assert [word for word, _, _ in tokenizer.word_spans(labels)] == tokenizer.decode(labels).split() == text.split()
    assert tokenizer.decode(tokenizer.encode("<|endoftext|>")) == "<|endoftext|>"
    assert tokenizer.encode(" ") == []


def test_it_is_trained_tuned_rescored_and_used_by_the_tools(source, tones, run_job, capsys):
    train, dev = corpora_of(tones)
    data = corpora.Data(name="tones", train=train, dev=dev, tests={}, text=train, vocabulary=tones.vocabulary)
    training = Training(epochs=3, batch_seconds=4, optimizer=AdamW(), schedule=Constant(rate=0.02))
    job = Train(ImportWhisper(source, "en", fill_window=False).out_model, train, dev, training)
    job.set_options(num_workers=0)
    search = asr.tune_scales(job.out_model, dev, BeamSearch(size=3, lm=lm.train_ngram("lm", data, order=2)))
    recog = Recog(job.out_model, dev, search)
    rescored = run_job(Rescore(recog.out_scores, "again", job.out_model, dev))

    losses = [epoch.error["train_loss_ce"] for epoch in read_learning_rates(job.out_learning_rates.get_path()).values()]
    assert losses[-1] < 0.7 * losses[0]
    assert list(read_nbest(rescored.out_nbest.get_path())) == list(read_best(recog.out_best.get_path()))
    greedy = run_job(Recog(job.out_model, dev, Greedy()))
    capsys.readouterr()
    audio = str(tones.dev.with_name("dev-0.wav"))
    assert cli.main(["transcribe", job.out_model.checkpoint.get_path(), audio, "--beam", "0"]) == 0
    assert read_best(greedy.out_best.get_path())["dev-0"] in capsys.readouterr().out


def test_the_tools_take_the_original_and_a_language(transformers, source, in_process, tmp_path, capsys):
    soundfile.write(file := tmp_path / "a.wav", samples := sounds()[1], 16000, subtype="FLOAT")
    found = {}
    for language in ("de", "fr"):
        assert cli.main(["transcribe", str(source.folder), str(file), "--language", language, "--window", "0"]) == 0
        found[language] = capsys.readouterr().out.partition("\t")[2].removesuffix("\n")
        assert [found[language]] == generate(transformers, source.folder, [samples], language=language)[1]
    assert found["de"] != found["fr"]
    assert cli.main(["transcribe", str(source.folder), str(file), "--language", "german"]) == 2
    assert "Its codes are de, en, fr" in capsys.readouterr().err


def test_lora_trains_in_bfloat16_with_recomputed_layers(source, tones, run_job):
    train, dev = corpora_of(tones)
    data = corpora.Data(name="tones", train=train, dev=dev, tests={}, text=train, vocabulary=tones.vocabulary)
    training = Training(epochs=1, batch_seconds=8, optimizer=AdamW(), schedule=Constant(rate=0.02))
    start = ImportWhisper(source).out_model
    run = asr.train("lora", start, data, training.replace(lora=Lora(rank=2), precision="bfloat16"))
    run_job(run.job.set_options(num_workers=0, activation_checkpointing=True))
    before, after = (load(model)[0].state_dict() for model in (start, run.last()))
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed == {name for name in before if name.endswith(("_proj.weight", "fc1.weight", "fc2.weight"))}


def test_english_normalisation_sees_whole_references(source, run_job, tmp_path):
    (tmp_path / "ref.txt").write_text("utt-1 MISTER SMITH HAS TWENTY ONE COLOUR PLATES\n")
    (tmp_path / "hyp.txt").write_text("utt-1 Um, Mr. Smith has 21 color slides.\n")
    score = run_job(Score(tmp_path / "hyp.txt", tmp_path / "ref.txt", ImportWhisper(source).out_normalization))
    assert score.out_wer.get() == pytest.approx(100 / 6, abs=0.01)
    with pytest.raises(MeropeError, match="no JSON table of spellings"):
        normalize("a", Normalization(whisper_english=tmp_path / "ref.txt"))


def test_what_does_not_fit_is_explained(source, save_whisper, lm_folder, run_job, capsys):
    jobs = {
        "no language 'english'. Its codes are de, en, fr": ImportWhisper(source, "english"),
        "only transcribes English": ImportWhisper(HuggingFace(folder=save_whisper(multilingual=False)), "de"),
        "is a gpt2 model": ImportWhisper(HuggingFace(folder=lm_folder)),
    }
    for message, job in jobs.items():
        with pytest.raises(AssertionError):
            run_job(job)
        assert message in "".join(capsys.readouterr())
    model, tokenizer = load(run_job(ImportWhisper(source)).out_model)
    with pytest.raises(MeropeError, match="20 labels at most. Cut or leave out wordy"):
        model.losses(collate(["wordy"], [{INPUT: sounds()[0], TARGET: np.ones(21, np.int64)}]))
    with pytest.raises(MeropeError, match=r"lasts 1\.50 s, but Whisper hears 1 s"):
        recognize(model, tokenizer, [np.zeros(24000, np.float32)], Greedy())


def test_overrides_that_would_change_nothing_are_refused():
    config, overrides = {"model_type": "whisper"}, {"apply_spec_augment": True}
    with pytest.raises(MeropeError, match="ignores apply_spec_augment"):
        Whisper(config=config, preprocessor={}, generation={"languages": {}}, overrides=overrides)
    with pytest.raises(MeropeError, match="Give the model a spec_augment"):
        PretrainedEncoder(config=config, weights=None, overrides=overrides)


@pytest.mark.parametrize(("words", "warns"), [("LOW HIGH", True), ("low high", True), ("Low high.", False)])
def test_an_lm_in_one_case_is_warned_of(tmp_path, caplog, words, warns):
    unigrams = "".join(f"-1 {word}\n" for word in ["<s>", "</s>", "<unk>", *words.split()])
    (tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=5\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    pieces = json.dumps({"pieces": list(f"{string.ascii_letters}.Ġ"), "merges": []})
    tokenizer = Tokenizer.from_state({"unit": "byte_bpe", "model": pieces})
    LoadedNgram(Ngram(file=tmp_path / "lm.arpa")).label_ngram(tokenizer)
    assert ("all in one case" in caplog.text) == warns
