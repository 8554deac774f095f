"""The main table, whatever its format: a line for each system, and a column for each test set."""

from collections.abc import Sequence

from runtime.report.results import SIGNIFICANCE_LEVEL, Result, by_test_set


class Table:
    def __init__(self, name: str, results: Sequence[Result], baseline: str) -> None:
        self.name = name
        self.results = results
        self.baseline = baseline
        self.systems = list(dict.fromkeys(result.system for result in results))
        self.test_sets = by_test_set(results)
        self.has_speed = any(result.figures["real_time_factor"] is not None for result in results)
        self.has_comparisons = any(result.comparison for result in results)

    def line(self, system: str) -> list[Result | None]:
        """None where the system has no result on a test set."""
        own = {result.test_set: result for result in self.results if result.system == system}
        return [own.get(test_set) for test_set in self.test_sets]

    def is_best(self, result: Result) -> bool:
        """Whether it has rivals on its test set, and none with a lower WER."""
        rates = [each.figures["wer"] for each in self.test_sets[result.test_set]]
        return len(rates) > 1 and result.figures["wer"] == min(rates)

    def real_time_factor(self, system: str) -> float | None:
        """Over all of the system's test sets that were timed."""
        timed = [result.figures for result in self.line(system) if result and result.figures["audio_seconds"]]
        if not timed:
            return None
        return sum(each["compute_seconds"] for each in timed) / sum(each["audio_seconds"] for each in timed)

    def notes(self) -> list[str]:
        """Plain sentences on what the marks and columns mean, with which the table can stand alone."""
        notes = []
        if self.has_comparisons:
            notes.append(
                f'A star marks a significant difference from the baseline, "{self.baseline}", on the same test set '
                f"(p below {SIGNIFICANCE_LEVEL} in a two-sided paired permutation test over utterances, "
                "not corrected for multiple comparisons)."
            )
        if untested := [each for each in self.results if each.system != self.baseline and not each.comparison]:
            names = "; ".join(f"{each.system} on {each.test_set}" for each in untested)
            subject = "the baseline" if self.has_comparisons else f'the baseline, "{self.baseline}",'
            notes.append(f"Not tested, since {subject} has no result on the same utterances: {names}.")
        if any(low == high for low, high in (each.figures["wer_interval"] for each in self.results)):
            notes.append("An interval without width is no certainty: all its utterances have the same error rate.")
        if self.has_speed:
            notes.append("RTF is the real-time factor: seconds of computing for each second of audio.")
        return notes
