"""Count the errors of hypotheses against references, as NIST's sclite does.

Each file is a 1-best or N-best file, a corpus, "id words" lines as in Kaldi, or .trn, .stm or .ctm.
Words are compared as they are, case included, unless an option says otherwise.

  merope score test/corpus.jsonl best.py.gz --details
  merope score ref.stm hyp.ctm --ignore-case --json
  merope score ref.trn baseline.trn --compare new.trn
"""

import argparse
from pathlib import Path

from runtime.cli._encoding import encoding
from runtime.scoring import summary
from runtime.scoring.memory import collector_paused
from runtime.scoring.outputs import write_outputs
from runtime.scoring.results import ScoredUtterance, compare, describe, json_lines, totals, wer_interval
from runtime.scoring.scorer import score
from runtime.scoring.transcripts import read_hypotheses, read_references
from runtime.specs.scoring import Normalization, normalization_record
from runtime.text.normalization import read_word_map


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("references", metavar="REF", help="what was said")
    parser.add_argument("hypotheses", metavar="HYP", help="what was recognised")
    parser.add_argument("--compare", metavar="HYP2", help="a second system, for a paired test against the first")
    parser.add_argument("--encoding", type=encoding, help="of REF, such as cp1250 (default: detected)")
    parser.add_argument("--hyp-encoding", type=encoding, metavar="ENCODING", help="the same for HYP and HYP2")

    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print everything as one JSON object")
    output.add_argument("--details", action="store_true", help="add each speaker's errors and the commonest errors")
    output.add_argument("--alignments", action="store_true", help="add each utterance's alignment")
    output.add_argument("--output", metavar="DIR", type=Path, help="write score.json, reports, STM, CTM and trn here")

    text = parser.add_argument_group("normalisation of both sides, in this order")
    text.add_argument("--whisper-english", metavar="FILE", help="as Whisper does; FILE is its normalizer.json")
    text.add_argument("--drop-bracketed", action="store_true", help="drop words such as [noise] and <unk>")
    text.add_argument("--ignore-case", action="store_true", help="as sclite does by default")
    text.add_argument("--dotless-i", action="store_true", help="with it, lower I as Turkish does")
    text.add_argument("--strip-punctuation", action="store_true", help="but not within words such as it's and 3.5")
    text.add_argument("--split-characters", action="store_true", help="of Chinese, Japanese, Thai: each is a word")
    text.add_argument("--word-map", metavar="FILE", help="lines of a word and the words, if any, that replace it")
    parser.add_argument(
        "--optional-words", action="store_true", help="a (word) in STM, CTM or trn may be left out (sclite's -D)"
    )


@collector_paused()
def main(arguments: argparse.Namespace) -> None:
    rules = _rules(arguments)
    references = read_references(arguments.references, arguments.encoding)

    def score_file(path: str) -> list[ScoredUtterance]:
        hypotheses = read_hypotheses(path, references, arguments.hyp_encoding)
        return score(references, hypotheses, rules, optional_words=arguments.optional_words)

    utterances = score_file(arguments.hypotheses)
    description = describe(utterances, normalization_record(rules, arguments.optional_words))
    if arguments.output:
        write_outputs(arguments.output, utterances, references, description)
    if arguments.compare:
        second = score_file(arguments.compare)
        description["comparison"] = (
            totals(second) | {"wer_interval": wer_interval(second)} | compare(utterances, second)
        )
    if arguments.json:
        print(*json_lines(description, utterances), sep="\n")
        return
    sections = [
        "\n".join(summary.alignment_blocks(utterances)) if arguments.alignments else "",
        summary.format_details(description) if arguments.details else "",
        summary.format_totals(description),
        summary.format_comparison(description["comparison"]) if arguments.compare else "",
    ]
    print("\n\n".join(filter(None, sections)))


def _rules(arguments: argparse.Namespace) -> Normalization:
    return Normalization(
        whisper_english=arguments.whisper_english,
        drop_bracketed=arguments.drop_bracketed,
        ignore_case=arguments.ignore_case,
        dotless_i=arguments.dotless_i,
        strip_punctuation=arguments.strip_punctuation,
        split_characters=arguments.split_characters,
        word_map=read_word_map(arguments.word_map) if arguments.word_map else {},
    )
