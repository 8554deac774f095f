"""Read a corpus in any known format, check it, and write it as a prepared corpus."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from runtime.corpus.checks import Checker
from runtime.corpus.readers.entries import Finding, Problem, ReadOptions, summarise_problems
from runtime.corpus.readers.sources import read_source
from runtime.corpus.shards import Parts
from runtime.corpus.statistics import Statistics, plot_lengths
from runtime.corpus.unpacking import unpack_audio
from runtime.errors import DataError
from runtime.formats.atomic import write_json
from runtime.formats.corpus import Utterance, write_corpus
from runtime.formats.text import write_lines
from runtime.progress import with_progress
from runtime.specs.configs.import_corpus import ImportCorpusConfig
from runtime.text.tokenizer import load_tokenizer
from runtime.text.unknown_labels import UnknownLabels

log = logging.getLogger(__name__)


def run(config: ImportCorpusConfig) -> None:
    parts = Parts(Path(config.output_dir) / "parts")
    if config.step == "list":
        parts.write_listing(_listing(config))
        return
    checker = _checker(config)
    if config.step == "check":
        parts.check(checker, config.shard, config.shards)
    elif parts.are_listed():
        parts.check(checker)
        try:
            _write_outputs(parts.checked(), config)
        finally:
            parts.remove()  # after a failure too: the next attempt must see the corrected source
    else:
        _write_outputs((each for finding in _listing(config) for each in checker.check(finding)), config)


def _listing(config: ImportCorpusConfig) -> Iterator[Finding]:
    options = ReadOptions(
        audio_root=os.fspath(config.audio_root) if config.audio_root else None,
        columns={str(field): name for field, name in (config.columns or {}).items()},
        encoding=config.encoding,
        format=config.format,
        files=config.files,
        guesses=[],
        needs_text=not config.keep_empty,
        run_commands=config.run_commands,
    )
    findings = read_source(os.fspath(config.source), options)
    return with_progress(unpack_audio(findings, _audio_folder(config)), "entries")


def _audio_folder(config: ImportCorpusConfig) -> str:
    return os.path.join(os.path.abspath(config.output_dir), "audio")


def _checker(config: ImportCorpusConfig) -> Checker:
    vocabulary = config.vocabulary
    source = Path(config.source).absolute()
    folder = source if source.is_dir() else source.parent
    recipe_folder = folder.parent.parent if folder.parent.name == "data" else folder  # Kaldi's layout: data/train
    return Checker(
        tokenizer=load_tokenizer(vocabulary) if vocabulary and vocabulary.unknown_label is None else None,
        keep_empty=config.keep_empty,
        command_folder=os.fspath(config.audio_root or recipe_folder),
        decoded_folder=_audio_folder(config),
    )


def _write_outputs(findings: Iterable[Finding], config: ImportCorpusConfig) -> None:
    folder = Path(config.output_dir)
    statistics = Statistics()
    problems: list[Problem] = []
    labels = UnknownLabels(load_tokenizer(config.vocabulary)) if config.vocabulary else None

    def sound_utterances() -> Iterator[Utterance]:
        for finding in findings:
            if isinstance(finding, Problem):
                problems.append(finding)
            else:
                statistics.add(finding.utterance, finding.sample_rate)
                if labels is not None:
                    labels.add(finding.utterance.text)
                yield finding.utterance
        _report_problems(problems, statistics.utterances, config)  # raises while the corpus is still unwritten

    write_corpus(folder / "corpus.jsonl", sound_utterances())
    summary = statistics.summary() | {"problems": dict(Counter(problem.kind for problem in problems))}
    if labels is not None:
        labels.report(os.fspath(config.source))
        summary["unknown_label_share"] = round(labels.share, 6)
    write_json(folder / "statistics.json", {"version": 1, **summary})
    plot_lengths(folder / "lengths.png", summary)
    log.info("Imported %d utterances, %.2f hours, from %s.", summary["utterances"], summary["hours"], config.source)


def _report_problems(problems: list[Problem], sound: int, config: ImportCorpusConfig) -> None:
    file = Path(config.output_dir) / "problems.txt"
    write_lines(file, (str(problem).encode(errors="backslashreplace").decode() for problem in problems))
    if not problems and not sound:
        raise DataError(f"{config.source} lists no utterances.")
    if not problems:
        return
    examples = "".join(f"\n  {line}" for line in summarise_problems(problems))
    count = "1 problem" if len(problems) == 1 else f"{len(problems):,} problems"
    report = f"{config.source} has {count} beside {sound:,} sound utterances:{examples}\n"
    if not (config.drop_faulty and sound):
        raise DataError(f"{report}All are in {file}. Correct them, or leave those entries out with drop_faulty=True.")
    log.warning("%sThose entries are left out. All are in %s.", report, file)
