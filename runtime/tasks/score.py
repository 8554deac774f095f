"""Counts the errors of hypotheses against their references."""

from pathlib import Path

from runtime.scoring.memory import collector_paused
from runtime.scoring.outputs import write_outputs
from runtime.scoring.results import describe
from runtime.scoring.scorer import score
from runtime.scoring.transcripts import read_hypotheses, read_references
from runtime.specs.configs.scoring import ScoreConfig
from runtime.specs.scoring import normalization_record


@collector_paused()
def run(config: ScoreConfig) -> None:
    references = read_references(config.references)
    hypotheses = read_hypotheses(config.hypotheses, references)
    utterances = score(references, hypotheses, config.normalization, optional_words=config.optional_words)
    description = describe(utterances, normalization_record(config.normalization, config.optional_words))
    write_outputs(Path(config.output_dir), utterances, references, description)
