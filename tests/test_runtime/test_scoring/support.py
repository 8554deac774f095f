"""Running NIST's sclite, and scoring the same files ourselves."""

import re
import shutil
import subprocess

from runtime.scoring.scorer import score
from runtime.scoring.transcripts import read_hypotheses, read_references
from runtime.specs import Normalization
from tests.support import missing


def sctk(*arguments):
    if not shutil.which("sctk"):
        missing("needs NIST's scoring toolkit, the Debian package sctk")
    return subprocess.run(["sctk", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def sclite(references, hypotheses, *flags):
    """The kinds of edit, such as "CCSD", of each utterance, by sclite's id for it."""
    files = ["-r", references, references.suffix[1:], "-h", hypotheses, hypotheses.suffix[1:]]
    ids = ["-i", "rm"] if references.suffix == ".trn" else []
    report = sctk("sclite", *files, *ids, *flags, "-e", "utf-8", "-o", "sgml", "stdout")
    paths = re.findall(r'<PATH id="\((.*?)\)"[^>]*>(.*?)</PATH>', report, re.DOTALL)
    return {tag: "".join(re.findall(r"\b([CSDI]),", edits)) for tag, edits in paths}


def scored(reference_file, hypothesis_file, optional_words=False, **rules):
    references = read_references(reference_file)
    hypotheses = read_hypotheses(hypothesis_file, references)
    return score(references, hypotheses, Normalization(**rules), optional_words=optional_words)


def kinds(utterance):
    return "".join(edit.kind for edit in utterance.alignment)
