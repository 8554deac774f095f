"""Give the hypotheses of an N-best file the scores of another model."""

import logging
import math
from collections.abc import Mapping

import numpy as np
import torch

from runtime.data.batch import Batch
from runtime.data.batching import inference_batches
from runtime.data.datasets import AudioDataset
from runtime.data.statistics import with_statistics
from runtime.errors import DataError, abridged
from runtime.formats.corpus import Corpus
from runtime.formats.search_output import NBest, read_nbest, write_nbest
from runtime.models.base import Model
from runtime.models.building import load_model
from runtime.search.corpus_batches import map_batches
from runtime.search.memory import halving
from runtime.search.protocols import SentenceScorer
from runtime.search.scorer_loading import acoustic_scorer, load_text_scorer, neural_lm_scorer
from runtime.search.sentences import score_all
from runtime.specs import SpecError, TrainedModel
from runtime.specs.configs.recognition import RescoreConfig
from runtime.tasks._setup import start_device
from runtime.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_Sentences = Mapping[str, list[str]]  # by tag


@torch.no_grad()
def run(config: RescoreConfig) -> None:
    sentences = {tag: [words for _, words in hypotheses] for tag, hypotheses in read_nbest(config.nbest).items()}
    device, scorer = start_device(config), config.scorer
    if isinstance(scorer, TrainedModel):
        model, tokenizer = load_model(scorer.model_def, scorer.vocabulary, scorer.checkpoint, device)
        if model.sample_rate:
            rescored = _score_against_audio(config, sentences, model, tokenizer, device)
        else:
            rescored = _score_text(config, sentences, neural_lm_scorer(model, tokenizer, device))
    else:
        rescored = _score_text(config, sentences, load_text_scorer(scorer, device))
    scores = [score for hypotheses in rescored.values() for score, _ in hypotheses]
    if impossible := scores.count(-math.inf):
        log.warning("%d of %d hypotheses score -inf: the model cannot spell or align them.", impossible, len(scores))
    write_nbest(config.output_file, rescored)


def _score_text(config: RescoreConfig, sentences: _Sentences, scorer: SentenceScorer) -> NBest:
    scores = score_all(scorer, (words for found in sentences.values() for words in found), config.batch_characters)
    return {tag: [(scores[words], words) for words in found] for tag, found in sentences.items()}


def _score_against_audio(
    config: RescoreConfig, sentences: _Sentences, model: Model, tokenizer: Tokenizer, device: torch.device
) -> NBest:
    if config.corpus is None:
        raise SpecError("Rescoring with an acoustic model needs the corpus that was recognised.")
    decoding, corpus = model.decoding(), Corpus(config.corpus)
    positions = {utterance.tag: position for position, utterance in enumerate(corpus)}
    if absent := [tag for tag in sentences if tag not in positions]:
        raise DataError(
            f"{config.corpus} lacks {abridged(absent)} of {config.nbest}. Name the corpus that was recognised."
        )
    dataset = with_statistics(model, AudioDataset(corpus, decoding.sample_rate))
    chosen = np.array([positions[tag] for tag in sentences], np.int64)
    padded = np.maximum(dataset.lengths[chosen], decoding.min_samples)
    plan = [chosen[batch] for batch in inference_batches(padded, config.batch_size)]

    def score_batch(batch: Batch) -> list[list[float]]:
        encoded, lengths = decoding.encode(batch.audio, batch.audio_lengths)
        return [
            halving(acoustic_scorer(decoding, tokenizer, frames[:length]), sentences[tag])
            for tag, frames, length in zip(batch.tags, encoded, lengths, strict=True)
        ]

    scores = dict(map_batches(score_batch, dataset, plan, device))
    return {tag: list(zip(scores[tag], found, strict=True)) for tag, found in sentences.items()}
