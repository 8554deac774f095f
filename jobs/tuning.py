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

    `out_tuned` holds {name: real scale}, with signs and relations applied, for a search or a rescoring to take.
    `TuneScalesConfig` explains the arguments.
    """

    scores: Mapping[str, File]
    references: File
    fixed: Mapping[str, float] | None = None
    negative: Sequence[str] = ()
    relative: Mapping[str, str] | None = None
    bounds: Mapping[str, tuple[float, float]] | None = None
    max_scale: float = 2.0
    search_mode: SearchMode = "auto"
    num_iterations: PositiveInt = 10
    num_steps: Steps = 21
    normalization: Normalization = Normalization()

    def declare(self) -> None:
        self.out_scales = self.output_path("scales.json")
        self.out_real_scales = self.output_path("real_scales.json")
        self.out_tuned = self.output_var("tuned")
        self.out_plot = self.output_path("tuning.png")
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
