"""Counting a recogniser's errors."""

import json
import os

from jobs._base import RuntimeJob
from runtime.specs import Normalization
from runtime.specs._types import File
from runtime.specs.configs.scoring import ScoreConfig


class Score(RuntimeJob, kind="score/1"):
    """Word, character and sentence errors, with the counts of NIST's sclite and the outputs of i6_core's ScliteJob.

    Rates are in percent and not rounded. Missing and surplus utterances are refused. `out_score` is score.json.
    `out_hypotheses` and `out_references` are 1-best files of the words as scored: normalised, with alternatives
    resolved. `out_report_dir` has summary.txt, alignments.txt, and the same words as STM, CTM and trn.
    """

    hypotheses: File
    """A 1-best file, or any other format that `merope score` reads."""
    references: File
    """A corpus, or any other format that `merope score` reads."""
    normalization: Normalization = Normalization()
    """By default words are compared as they are, case included."""
    optional_words: bool = False
    """Whether a word in parentheses in STM, CTM or trn may be left out, as with sclite's -D."""

    mini_task = True

    def declare(self) -> None:
        self.out_score = self.output_path("score.json")
        self.out_hypotheses = self.output_path("hypotheses.py")
        self.out_references = self.output_path("references.py")
        self.out_report_dir = self.output_path("reports", directory=True)

        self.out_wer = self.output_var("wer")
        self.out_ser = self.output_var("ser")
        self.out_cer = self.output_var("cer")
        self.out_num_errors = self.output_var("num_errors")
        self.out_num_correct = self.output_var("num_correct")
        self.out_num_substitution = self.output_var("num_substitution")
        self.out_num_deletions = self.output_var("num_deletions")
        self.out_num_insertions = self.output_var("num_insertions")
        self.out_percent_correct = self.output_var("percent_correct")
        self.out_percent_substitution = self.output_var("percent_substitution")
        self.out_percent_deletions = self.output_var("percent_deletions")
        self.out_percent_insertions = self.output_var("percent_insertions")
        self.out_percent_word_accuracy = self.output_var("percent_word_accuracy")
        self.out_ref_words = self.output_var("ref_words")
        self.out_hyp_words = self.output_var("hyp_words")
        self.out_aligned_words = self.output_var("aligned_words")

    def config(self) -> ScoreConfig:
        return ScoreConfig(
            hypotheses=self.hypotheses,
            references=self.references,
            normalization=self.normalization,
            optional_words=self.optional_words,
            output_dir=os.path.dirname(self.out_score.get_path()),
        )

    def finish(self) -> None:
        with open(self.out_score.get_path(), encoding="utf-8") as file:
            score = json.load(file)
        self.out_wer.set(score["wer"])
        self.out_ser.set(score["ser"])
        self.out_cer.set(score["cer"])
        self.out_num_errors.set(score["errors"])
        self.out_percent_word_accuracy.set(100 - score["wer"])
        self.out_ref_words.set(score["words"])
        self.out_hyp_words.set(score["words"] - score["deletions"] + score["insertions"])
        self.out_aligned_words.set(score["words"] + score["insertions"])
        for key, number, share in [
            ("correct", self.out_num_correct, self.out_percent_correct),
            ("substitutions", self.out_num_substitution, self.out_percent_substitution),
            ("deletions", self.out_num_deletions, self.out_percent_deletions),
            ("insertions", self.out_num_insertions, self.out_percent_insertions),
        ]:
            number.set(score[key])
            share.set(100 * score[key] / max(score["words"], 1))
