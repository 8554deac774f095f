"""Tuning the scales with which a search combines its scores."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from jobs._base import RuntimeJob
from runtime.specs import Normalization
from runtime.specs._types import File, PositiveInt
from runtime.specs.configs.tune_scales import SearchMode, Steps, TuneScalesConfig


class ScaleTuning(RuntimeJob, kind="scale-tuning/1"):
    """Finds the scales under which the N-best lists in `scores` have the fewest word errors.

    An empty list counts as an empty hypothesis. Of equal totals, the earlier hypothesis wins, in the file whose name
    in `scores` sorts first. A hypothesis with an infinite or NaN score loses to all that have none, unless that
    score's scale is 0. If a list has no other, its first one without a NaN wins.
    """

    scores: Mapping[str, File]
    """An N-best file for each name, such as the `out_scores` of a Recog. All list the same hypotheses."""
    references: File
    """A corpus or a 1-best file."""
    fixed: Mapping[str, float] | None = None
    """Scales that are not tuned, and may be negative. Fix one, since only ratios matter."""
    negative: Sequence[str] = ()
    """Names whose scores are subtracted. Their bounds are still given as positive numbers."""
    relative: Mapping[str, str] | None = None
    """With {"prior": "lm"}, the real scale of the prior is its own times that of the LM."""
    bounds: Mapping[str, tuple[float, float]] | None = None
    """(lowest, highest) for the names that are not to range from 0 to `max_scale`."""
    max_scale: float = 2.0
    search_mode: SearchMode = "auto"
    """The mode "auto" is exact for up to two free scales. With more, it runs line searches from 18 seeded starts, then
    the exact search on each pair. It returns the middle of the best region; a point at which hypotheses tie exactly can
    be better, and is returned with a warning if it is met, but not looked for. "grid" tries all combinations of
    `num_steps` values, at most a million, and narrows the ranges to the best 5% in each of `num_iterations`. "single"
    does that for one scale at a time."""
    num_iterations: PositiveInt = 10
    num_steps: Steps = 21
    normalization: Normalization = Normalization()
    """Applied before errors are counted. Give Score the same."""

    def declare(self) -> None:
        self.out_scales = self.output_path("scales.json")
        """The scales as the bounds refer to them."""
        self.out_real_scales = self.output_path("real_scales.json")
        """The factors of the scores, with signs and relations applied."""
        self.out_tuned = self.output_var("tuned")
        """The real scales as a Variable, for the `scales` of a search or of TakeBest."""
        self.out_plot = self.output_path("tuning.png")
        """The WER: a curve for one free scale, or contours for each pair."""
        self.config()  # refuses unknown names and impossible bounds now

    def config(self) -> TuneScalesConfig:
        return TuneScalesConfig(
            scores=dict(sorted(self.scores.items())),  # The order is no part of the id, so it must not decide ties.
            references=self.references,
            normalization=self.normalization,
            fixed=self.fixed or {},
            negative=self.negative,
            relative=self.relative or {},
            bounds=self.bounds or {},
            max_scale=self.max_scale,
            search_mode=self.search_mode,
            num_iterations=self.num_iterations,
            num_steps=self.num_steps,
            output_scales=self.out_scales,
            output_real_scales=self.out_real_scales,
            output_plot=self.out_plot,
        )

    def finish(self) -> None:
        self.out_tuned.set(json.loads(Path(self.out_real_scales.get_path()).read_text(encoding="utf-8")))
