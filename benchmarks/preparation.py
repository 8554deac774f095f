"""Preparing and augmenting data: CPU time and peak memory of whole processes.

    python benchmarks/preparation.py operations [--utterances 1000000] [--lhotse]
    python benchmarks/preparation.py text [--words 10000000] [--sentences 40000000] [--subword-nmt]
    python benchmarks/preparation.py augmentation FOLDER [--lhotse]

The peers, Lhotse and subword-nmt, must be importable.

- operations: each job's task on segments of ten words. Lhotse filters a lazy manifest of the same supervisions.
- text: learning 5,000 BPE merges from invented words of Zipf's distribution, and tokenising them. Then a training's
  start on that text, on its labels, and on these repeated to `sentences`: opening the data, ordering it, batching the
  first of 20 epochs, and reading a batch. None imports torch's optimisers or builds a model.
- augmentation: one loader on a chapter of LibriSpeech in FOLDER, with every transform on every utterance. The noise is
  the same speech, as FLAC and as WAV. Lhotse changes the speed, reverberates, adds noise and changes the volume.
"""

import argparse
import dataclasses
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from runtime import specs  # noqa: E402
from runtime.formats.corpus import Corpus, Utterance, write_corpus  # noqa: E402

MERGES, RATE = 5000, 16000


def measure(label, step, folder, *arguments):
    """Run a function of this file in a process of its own, and return its CPU seconds."""
    call = f"import preparation, pathlib; preparation.{step.__name__}(pathlib.Path({str(folder)!r}), *{arguments})"
    process = subprocess.Popen(
        [sys.executable, "-c", call], cwd=ROOT / "benchmarks", env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds = usage.ru_utime + usage.ru_stime
    if label:
        print(f"{label:<42} {seconds:7.1f} s {usage.ru_maxrss / 1000:6.0f} MB", flush=True)
    return seconds


def write_recognised_corpus(folder, count, lhotse):
    """Segments, 200 to a recording, with hypotheses and their CTM file."""
    rng = np.random.default_rng(0)
    texts = [[f"Word{rank}," for rank in ranks] for ranks in rng.integers(20_000, size=(1000, 10)).tolist()]
    with (
        open(folder / "best.py", "w") as best,
        open(folder / "ctm", "w") as ctm,
        open(folder / "lhotse.jsonl", "w") as peer,
    ):

        def utterances():
            best.write("{\n")
            for number in range(count):
                recording, start, words = f"r{number // 200}", 5 * (number % 200), texts[number % 1000]
                tag, text, duration = f"utterance-{number}", " ".join(words), 1.0 + number % 4
                best.write(f"{tag!r}: {text!r},\n")
                ctm.write(
                    "".join([f"{recording} 1 {start}.{i} 0.1 {w} 0.{number % 10}\n" for i, w in enumerate(words)])
                )
                if lhotse:
                    peer.write(
                        f'{{"id": "{tag}", "recording_id": "{recording}", "start": {start}, "duration": {duration}, '
                        f'"channel": 0, "text": "{text}", "speaker": "{recording}"}}\n'
                    )
                place = {"audio": f"/audio/{recording}.wav", "recording": recording, "start": start}
                yield Utterance(tag=tag, text=text, duration=duration, speaker=recording, **place)
            best.write("}\n")

        write_corpus(folder / "corpus.jsonl", utterances())


def operate(folder, name):
    import jobs
    from runtime.specs._base import field_defaults
    from runtime.specs.ref import import_target

    corpus = folder / "corpus.jsonl"
    arguments = {
        "NormalizeCorpus": {"normalization": specs.Normalization(ignore_case=True, strip_punctuation=True)},
        "FilterCorpus": {"max_seconds": 3},
        "SubsetCorpus": {"share": 0.1, "out_rest": folder / "rest.jsonl"},
        "ConcatCorpora": {"corpora": [corpus]},
        "PseudoLabel": {"hypotheses": folder / "best.py", "ctm": folder / "ctm", "min_confidence": 0.25},
    }[name]
    job = getattr(jobs, name)
    if "corpora" not in arguments:
        arguments["corpus"] = corpus
    arguments |= {f"out_{key}": folder / f"out-{key}.jsonl" for key in ("corpus", "dropped", "summary")}
    import_target(job.builds)(**field_defaults(job) | arguments)


def lhotse_filter(folder):
    import lhotse

    begin = time.process_time()
    supervisions = lhotse.load_manifest_lazy(folder / "lhotse.jsonl")
    supervisions.filter(lambda each: each.duration <= 3).to_file(folder / "filtered.jsonl")
    print(f"Without its imports, Lhotse takes {time.process_time() - begin:.1f} s.")


def operations(folder, arguments):
    measure("", write_recognised_corpus, folder, arguments.utterances, arguments.lhotse)
    for name in ("FilterCorpus", "ConcatCorpora", "SubsetCorpus", "NormalizeCorpus", "PseudoLabel"):
        measure(name, operate, folder, name)
        if name == "FilterCorpus" and arguments.lhotse:
            measure("Lhotse's filter", lhotse_filter, folder)


def bpe_vocabulary(folder):
    return specs.Vocabulary(file=folder / "vocab", unit="bpe", bpe_file=folder / "codes", unknown_label="<unk>")


def write_words(folder, count):
    """Frequent words are short, and all are made of syllables, which also follow Zipf's law."""
    rng = np.random.default_rng(0)
    onsets, vowels = [*"tnsrhldcmfpgwbvkjz", "", "st", "th", "ch", "pr", "tr"], [*"eaoiuy", "ea", "ou", "ie"]
    syllables = rng.permutation(list(map("".join, itertools.product(onsets, vowels, [*"nrstldm", "", "ng", "ck"]))))

    def zipf(size, draws, power=1.0):
        weights = np.arange(1, size + 1) ** -power
        return rng.choice(size, draws, p=weights / weights.sum())

    spellings = syllables[zipf(len(syllables), (300_000, 4))].tolist()
    words = np.array(["".join(each[: min(1 + len(str(rank)) // 2, 4)]) for rank, each in enumerate(spellings)], object)
    drawn = words[zipf(len(words), (count // 20, 20), 1.1)]
    (folder / "text").write_text("".join(" ".join(line) + "\n" for line in drawn.tolist()))
    print(f"{count:,} words, of which {len(set(drawn.flat)):,} differ")


def build_bpe(folder):
    from runtime.formats.transcripts import read_sentences
    from runtime.text.vocabulary_building import build_vocabulary

    build_vocabulary(read_sentences(folder / "text"), bpe_vocabulary(folder), MERGES)


def subword_nmt(folder):
    from subword_nmt.learn_bpe import learn_bpe

    with open(folder / "text") as text, open(folder / "their-codes", "w") as codes, open(os.devnull, "w") as sys.stderr:
        learn_bpe(text, codes, MERGES)


def tokenize_text(folder):
    from runtime.tasks import tokenize_text

    tokenize_text.run(folder / "text", bpe_vocabulary(folder), folder / "labels")


def repeat_labels(folder, count):
    from runtime.formats.tokenized_text import map_tokenized, write_tokenized

    text = map_tokenized(folder / "labels")
    sentences = itertools.cycle([text[index].tobytes() for index in range(len(text.lengths))])
    with open(folder / "many-labels", "wb") as file:
        write_tokenized(file, enumerate(itertools.islice(sentences, count), 1), MERGES, text.fingerprint)
    print(f"{count:,} sentences take {(folder / 'many-labels').stat().st_size / 1e9:.1f} GB")


def training_spec(**options):
    return specs.Training(epochs=1, optimizer=specs.AdamW(), schedule=specs.Constant(rate=1), **options)


def start_on_text(folder, name):
    from runtime.data.datasets import TextDataset
    from runtime.data.loader import load_batch
    from runtime.text.tokenizer import load_tokenizer
    from runtime.training.plan import Planner

    begin = time.process_time()
    data = TextDataset(folder / name, load_tokenizer(bpe_vocabulary(folder)))
    dataset, plan = Planner(data, training_spec(batch_labels=16000, partition_epoch=20), 16000).plan(1)
    load_batch(dataset, plan[0])
    print(f"Without its imports, the start takes {time.process_time() - begin:.2f} s.")


def text(folder, arguments):
    measure("", write_words, folder, arguments.words)
    ours = measure("BuildVocabulary", build_bpe, folder)
    if arguments.subword_nmt:
        print(f"subword-nmt takes {measure('subword-nmt', subword_nmt, folder) / ours:.1f}x the time.")
    measure("TokenizeText", tokenize_text, folder)
    measure("start on the text", start_on_text, folder, "text")
    measure("start on its labels", start_on_text, folder, "labels")
    measure("", repeat_labels, folder, arguments.sentences)
    measure(f"start on {arguments.sentences:,} sentences", start_on_text, folder, "many-labels")


def audio_per_cpu_second(label, one_pass, passes=10):
    one_pass(0)
    begin = time.process_time()
    speed = sum(map(one_pass, range(1, passes + 1))) / (time.process_time() - begin)
    print(f"{label:<42} {speed:7.0f} audio seconds per CPU second", flush=True)
    return speed


def augment(folder, chapter, lhotse):
    from runtime.data.datasets import AudioDataset
    from runtime.data.loader import load_batch
    from runtime.data.transforms.base import build_transform
    from runtime.formats.audio import probe_audio, read_audio, write_audio
    from runtime.tasks import simulate_rooms
    from runtime.text.tokenizer import load_tokenizer
    from runtime.text.vocabulary_building import build_vocabulary
    from runtime.training.plan import Planner

    texts = dict(line.split(" ", 1) for line in next(Path(chapter).glob("*.trans.txt")).read_text().splitlines())
    files = {tag: f"{chapter}/{tag}.flac" for tag in texts}
    utterances = [
        Utterance(tag=tag, text=texts[tag], audio=f, duration=probe_audio(f).duration) for tag, f in files.items()
    ]
    write_corpus(speech := folder / "speech.jsonl", utterances)
    copies = [dataclasses.replace(each, audio=str(folder / f"{each.tag}.wav")) for each in utterances]
    for original, copy in zip(utterances, copies, strict=True):
        write_audio(copy.audio, read_audio(original, RATE), RATE)
    write_corpus(wav_noise := folder / "noise.jsonl", copies)
    simulate_rooms.run(10, (0.2, 0.8), RATE, 0, rooms := folder / "rooms.jsonl")
    build_vocabulary(texts.values(), bpe_vocabulary(folder), 200)
    tokenizer = load_tokenizer(bpe_vocabulary(folder))

    def loader(speeds, *transforms):
        training = training_spec(batch_seconds=60, speed_perturbation=speeds, transforms=transforms)
        built = [build_transform(spec, RATE, tokenizer) for spec in transforms]
        planner = Planner(AudioDataset(Corpus(speech), RATE, tokenizer), training, 60 * RATE, built)

        def one_pass(number):
            dataset, plan = planner.plan(number + 1)
            return sum(int(load_batch(dataset, indices).audio_lengths.sum()) for indices in plan) / RATE

        return one_pass

    join, speeds = specs.JoinUtterances(max_seconds=20, probability=1), (0.9, 1.1)
    acoustics = (
        specs.Reverberate(corpus=rooms, probability=1),
        specs.AddNoise(corpus=speech, probability=1),
        specs.Gain(),
    )
    everything = join, specs.TimeWarp(), *acoustics, specs.SampleSubwords()
    with_wav = [each.replace(corpus=wav_noise) if isinstance(each, specs.AddNoise) else each for each in everything]
    audio_per_cpu_second("all, with noise from WAV", loader(speeds, *with_wav))
    audio_per_cpu_second("all, with noise from FLAC", loader(speeds, *everything))
    audio_per_cpu_second("no augmentation", loader(()))
    ours = audio_per_cpu_second("speed, rooms, noise and gain", loader(speeds, *acoustics))
    if lhotse:
        theirs = audio_per_cpu_second("the same in Lhotse", lhotse_loader(files.values(), Corpus(rooms)), passes=3)
        print(f"Lhotse takes {ours / theirs:.1f}x the time.")


def lhotse_loader(files, rooms):
    import lhotse

    cuts = lhotse.CutSet.from_cuts(lhotse.Recording.from_file(file).to_cut() for file in files)
    responses = [lhotse.Recording.from_file(room.audio) for room in rooms]

    def one_pass(number):
        rng = np.random.default_rng(number)
        changed = [
            cut.perturb_speed(rng.choice([0.9, 1.1])).reverb_rir(responses[rng.integers(len(responses))])
            for cut in cuts
        ]
        noisy = lhotse.CutSet.from_cuts(changed).mix(cuts, snr=(10, 20), seed=number)
        return sum(cut.perturb_volume(rng.uniform(0.3, 3)).load_audio().shape[1] for cut in noisy) / RATE

    return one_pass


def augmentation(folder, arguments):
    measure("", augment, folder, os.path.abspath(arguments.folder), arguments.lhotse)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = {part.__name__: part for part in (operations, text, augmentation)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--utterances", type=int, default=1_000_000)
    parser.add_argument("--words", type=int, default=10_000_000)
    parser.add_argument("--sentences", type=int, default=40_000_000)
    parser.add_argument("--lhotse", action="store_true")
    parser.add_argument("--subword-nmt", action="store_true")
    arguments = parser.parse_args()
    if arguments.part == "augmentation" and arguments.folder is None:
        parser.error("augmentation needs the folder of a chapter")
    with tempfile.TemporaryDirectory() as folder:
        parts[arguments.part](Path(folder), arguments)


if __name__ == "__main__":
    main()
