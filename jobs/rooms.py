"""Simulated rooms, for augmentation."""

from typing import Annotated

from jobs._base import RuntimeJob
from runtime.specs import Count, PositiveInt, Range
from runtime.specs.augmentation import check_range

_Rt60 = Annotated[float, Range(at_least=0.15, below=1.21)]


class SimulateRooms(RuntimeJob, kind="simulate-rooms/1", builds="runtime.tasks.simulate_rooms:run"):
    """A corpus of impulse responses of random shoebox rooms, 3 to 15 m long, for `Reverberate`.

    It needs the extra `rooms`.
    """

    rooms: PositiveInt = 200
    rt60: tuple[_Rt60, _Rt60] = (0.2, 0.8)
    """The range of the reverberation time by Sabine's formula, in seconds. It lies within 0.15 and 1.2."""
    sample_rate: Annotated[int, Range(at_least=4000)] = 16000
    seed: Count = 0

    extra = "rooms"

    def declare(self) -> None:
        check_range(self.rt60, "SimulateRooms.rt60")
        self.out_corpus = self.output_path("corpus.jsonl")
