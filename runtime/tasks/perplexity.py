"""Measure the perplexity of a language model on a text."""

import logging
import math

import numpy as np
import torch

from runtime.errors import DataError
from runtime.formats.atomic import write_json
from runtime.formats.text import clean_transcript
from runtime.formats.transcripts import read_sentences
from runtime.models.building import load_model
from runtime.search.protocols import SentenceScorer
from runtime.search.scorer_loading import load_text_scorer, neural_lm_scorer
from runtime.search.sentences import score_all
from runtime.specs import Ngram, TrainedModel
from runtime.specs.configs.recognition import PerplexityConfig
from runtime.tasks._setup import start_device
from runtime.text.tokenizer import Tokenizer, load_tokenizer

log = logging.getLogger(__name__)


@torch.no_grad()
def run(config: PerplexityConfig) -> None:
    sentences = list(filter(None, map(clean_transcript, read_sentences(config.text))))
    if not sentences:
        raise DataError(f"{config.text} holds no sentences to measure a perplexity on.")
    scorer, tokenizer = _load(config)
    counts = {"word": sum(len(sentence.split()) for sentence in sentences)}
    if tokenizer is not None:  # a sentence that it cannot spell is named here, before any is scored
        counts["label"] = sum(len(tokenizer.encode(sentence)) for sentence in sentences)

    scores = score_all(scorer, sentences, config.batch_characters)
    log_prob = math.fsum(scores[sentence] for sentence in sentences)
    stats = {"version": 1, "sentences": len(sentences), "log_prob": log_prob}
    for unit, count in counts.items():
        perplexity = float(np.exp(-log_prob / (count + len(sentences))))
        stats |= {f"{unit}s": count, f"{unit}_perplexity": perplexity}
        log.info("Perplexity per %s: %.2f", unit, perplexity)
    write_json(config.output_file, stats)


def _load(config: PerplexityConfig) -> tuple[SentenceScorer, Tokenizer | None]:
    lm, device = config.lm, start_device(config)
    if isinstance(lm, TrainedModel):
        model, tokenizer = load_model(lm.model_def, lm.vocabulary, lm.checkpoint, device)
        return neural_lm_scorer(model, tokenizer, device), tokenizer
    if isinstance(lm, Ngram):  # as in KenLM, an unknown word costs what <unk> does and no more
        scorer = load_text_scorer(lm.replace(unknown_penalty=0.0), device)
        return scorer, load_tokenizer(lm.vocabulary) if lm.vocabulary else None
    return load_text_scorer(lm, device), None
