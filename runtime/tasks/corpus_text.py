"""Write the transcripts of a corpus, one per line."""

from runtime.formats.corpus import Corpus
from runtime.formats.text import clean_transcript, write_lines
from runtime.specs.configs.text import CorpusTextConfig


def run(config: CorpusTextConfig) -> None:
    write_lines(config.output_file, (clean_transcript(utterance.text) for utterance in Corpus(config.corpus)))
