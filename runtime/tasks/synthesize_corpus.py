"""Makes a corpus of synthetic speech."""

from pathlib import Path

from runtime.corpus.catalog.synthetic import synthesize_utterance
from runtime.formats.corpus import write_corpus
from runtime.formats.nist import write_ctm
from runtime.progress import with_progress
from runtime.specs.configs.corpora import SynthesizeCorpusConfig


def run(config: SynthesizeCorpusConfig) -> None:
    spoken = [
        synthesize_utterance(
            index,
            Path(config.output_file).with_name("audio"),
            seed=config.random_seed,
            speakers=config.speakers,
            snr=config.snr,
            word_lists=config.word_lists,
        )
        for index in with_progress(range(config.utterances), "utterances", config.utterances)
    ]
    write_corpus(config.output_file, (utterance for utterance, _ in spoken))
    write_ctm(config.word_times_file, (word for _, words in spoken for word in words))
