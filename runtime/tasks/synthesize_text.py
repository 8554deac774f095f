"""Writes sentences of the synthetic corpus's grammar, for a language model."""

from runtime.corpus.catalog.synthetic import draw_text
from runtime.formats.atomic import write_text
from runtime.specs.configs.corpora import SynthesizeTextConfig


def run(config: SynthesizeTextConfig) -> None:
    write_text(config.output_file, "".join(f"{line}\n" for line in draw_text(config.sentences, config.random_seed)))
