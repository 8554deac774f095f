"""Recognise a corpus, whole or in shards."""

import json
import logging
import operator
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from runtime.data.batch import Batch
from runtime.data.batching import inference_batches
from runtime.data.datasets import AudioDataset
from runtime.data.statistics import with_statistics
from runtime.deploy.transcriber import Transcriber
from runtime.formats import nist
from runtime.formats.atomic import write_json, write_text
from runtime.formats.corpus import Corpus, Utterance
from runtime.formats.lattice import Lattice
from runtime.formats.lattice_files import write_lattice
from runtime.formats.search_output import NBest, write_best, write_nbest
from runtime.lattices.paths import nbest
from runtime.longform.transcribing import warn_of_long_audio
from runtime.longform.transcript import Transcript, Word
from runtime.search.corpus_batches import map_batches
from runtime.search.hypothesis import combine
from runtime.search.recognizer import Recognizer
from runtime.specs.configs.recognition import SearchConfig
from runtime.tasks._in_windows import transcribe_corpus
from runtime.tasks._setup import start_inference

log = logging.getLogger(__name__)

_Scores = dict[str, float]  # by name


class _Result(NamedTuple):
    """What is kept of an utterance. It passes from a shard to the last run as JSON."""

    scores: dict[str, _Scores]  # by the words of each hypothesis, best first
    timed_words: list[Word]  # of the best hypothesis
    compute_seconds: float  # its share of its batch


def run(config: SearchConfig) -> None:
    corpus = Corpus(config.corpus)
    if config.shard is not None:
        write_text(_shard_file(config, config.shard), json.dumps(_recognize(config, corpus, [config.shard])))
        return
    results: dict[str, _Result] = {}
    missing = []
    for shard in range(1, config.shards + 1):
        if config.shard_folder is not None and (file := _shard_file(config, shard)).exists():
            results |= {tag: _Result(*fields) for tag, fields in json.loads(file.read_bytes()).items()}
        else:
            missing.append(shard)
    if missing:
        results |= _recognize(config, corpus, missing)
    _write_lists(config, {utterance.tag: results[utterance.tag].scores for utterance in corpus})
    if config.output_ctm is not None:
        timed = (
            nist.framed_word(utterance, *word) for utterance in corpus for word in results[utterance.tag].timed_words
        )
        nist.write_ctm(config.output_ctm, timed)
    _write_stats(config, corpus, sum(result.compute_seconds for result in results.values()))


def _shard_file(config: SearchConfig, shard: int) -> Path:
    return Path(str(config.shard_folder), f"{shard}-of-{config.shards}.json")


def _recognize(config: SearchConfig, corpus: Corpus, shards: list[int]) -> dict[str, _Result]:
    model, tokenizer, device = start_inference(config)
    # Dealing by length gives each shard the same amount of work.
    by_length = np.argsort(corpus.durations, kind="stable")
    chosen = np.concatenate([by_length[shard - 1 :: config.shards] for shard in shards])
    if config.search.windows is not None:
        transcriber = Transcriber(model, tokenizer, config.search, config.batch_size, config.max_seqs)
        transcripts = transcribe_corpus(transcriber, model, corpus, chosen.tolist(), config.search.windows)
        return dict(_results_of_windows(config, transcripts))
    warn_of_long_audio(corpus.durations[chosen], model.trained_seconds, "Give the search windows=Windows().")
    recognizer = Recognizer(model, tokenizer, config.search)
    dataset = with_statistics(model, AudioDataset(corpus, recognizer.sample_rate))
    padded = np.maximum(dataset.lengths[chosen], recognizer.min_samples)
    plan = [chosen[batch] for batch in inference_batches(padded, config.batch_size, config.max_seqs)]

    def recognize_batch(batch: Batch) -> list[_Result]:
        start = time.perf_counter()
        encoded, lengths = recognizer.encode(batch.audio, batch.audio_lengths)
        lattices: list[Lattice] = []
        if config.output_lattices is None:
            lists = recognizer.search(encoded, lengths)
        else:
            lists, lattices = recognizer.search_with_lattices(encoded, lengths)
        seconds = (time.perf_counter() - start) / len(batch)
        results = []
        for row, (found, frames, length) in enumerate(zip(lists, encoded, lengths, strict=True)):
            best = next(iter(found.values()))
            timed_words = recognizer.time_words(frames[:length], best.labels) if config.output_ctm else []
            scores = {words: found[words].scores for words in found}
            if config.output_lattices is not None:
                write_lattice(config.output_lattices, batch.tags[row], lattices[row])
                scores = _drawn_from(lattices[row], config.search.list_size(), scores)
            results.append(_Result(scores, timed_words, seconds))
        return results

    return dict(map_batches(recognize_batch, dataset, plan, device, config.num_workers))


def _results_of_windows(
    config: SearchConfig, transcripts: Iterator[tuple[Utterance, Transcript]]
) -> Iterator[tuple[str, _Result]]:
    """Here the time includes reading the audio and timing the words."""
    start = time.perf_counter()
    for utterance, transcript in transcripts:
        unheard = dict.fromkeys(config.search.score_names(), 0.0)  # silence never reaches the model
        scores = {each.text: unheard | each.scores for each in transcript.nbest}
        yield utterance.tag, _Result(scores, transcript.words, time.perf_counter() - start)
        start = time.perf_counter()


def _drawn_from(lattice: Lattice, size: int, found: dict[str, _Scores]) -> dict[str, _Scores]:
    """The search's best, which stays first even in a tie, and the next best of the lattice."""
    best = next(iter(found))
    others = [(words, scores) for words, scores in nbest(lattice, size).items() if words != best]
    return dict([(best, found[best]), *others[: size - 1]])


def _write_lists(config: SearchConfig, lists: dict[str, dict[str, _Scores]]) -> None:
    def scored(score: Callable[[_Scores], float]) -> NBest:
        return {tag: [(score(scores), words) for words, scores in found.items()] for tag, found in lists.items()}

    scales = config.search.all_scales()
    write_best(config.output_best, {tag: next(iter(found)) for tag, found in lists.items()})
    if config.output_nbest is not None:
        write_nbest(config.output_nbest, scored(lambda scores: combine(scores, scales)))
    if config.output_scores is not None:
        for name in scales:
            write_nbest(Path(config.output_scores, f"{name}.py.gz"), scored(operator.itemgetter(name)))


def _write_stats(config: SearchConfig, corpus: Corpus, compute_seconds: float) -> None:
    """The time is that of the model and the search, without loading either, reading audio or timing words."""
    audio_seconds = float(corpus.durations.sum())
    factor = compute_seconds / audio_seconds if audio_seconds else 0.0
    log.info("Recognised %.0f s of audio at a real-time factor of %.4f", audio_seconds, factor)
    if config.output_stats is not None:
        stats = {"audio_seconds": audio_seconds, "compute_seconds": compute_seconds, "real_time_factor": factor}
        write_json(config.output_stats, {"version": 1, "utterances": len(corpus), **stats})
