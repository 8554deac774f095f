"""SpecAugment's time warping (Park et al., 2019), done on the waveform, so that it fits any features."""

import numpy as np

from runtime import specs
from runtime.data.transforms.audio import AudioTransform
from runtime.formats.audio import Samples

_FADE_SECONDS = 0.0125
_SEARCH_SECONDS = 0.0075  # to either side: a whole period of a deep voice
_MAX_STRETCH = 0.25


class TimeWarp(AudioTransform):
    def __init__(self, spec: specs.TimeWarp, sample_rate: int) -> None:
        super().__init__(spec.probability)
        self.max_shift = spec.max_shift_seconds * sample_rate
        self.fade, self.search = round(_FADE_SECONDS * sample_rate), round(_SEARCH_SECONDS * sample_rate)
        self.fade_in = np.linspace(0, 1, self.fade, dtype=np.float32)

    def change(self, samples: Samples, rng: np.random.Generator) -> Samples:
        moment = rng.uniform(0, len(samples))
        shift = rng.uniform(-1, 1) * min(self.max_shift, _MAX_STRETCH * min(moment, len(samples) - moment))
        return self.warp(samples, moment, shift)

    def warp(self, samples: Samples, moment: float, shift: float) -> Samples:
        """Move the sample at `moment` by `shift`, by waveform-similarity overlap-add (Verhelst and Roelands, 1993).

        The input is copied until it has drifted from where it should be. The copy then goes on near that place, where
        the waveform fits best, which repeats or drops whole pitch periods.
        """
        length, fade, search = len(samples), self.fade, self.search
        margin = 2 * fade + search
        silence = np.zeros(margin, samples.dtype)
        source, warped = np.concatenate([silence, samples, silence]), np.empty_like(samples)
        places = np.arange(0, length - fade, fade)  # in the output
        offsets = margin + np.interp(places, [0, moment + shift, length], [0, -shift, 0])  # from there to `source`
        done, offset = 0, margin
        for place, wanted in zip(places.tolist(), offsets.round().astype(int).tolist(), strict=True):
            if -fade <= wanted - offset <= fade:
                continue
            warped[done:place] = source[done + offset : place + offset]
            leaving = source[place + offset : place + offset + fade]
            candidates = source[place + wanted - search : place + wanted + search + fade]
            offset = wanted - search + int(np.correlate(candidates, leaving).argmax())
            entering = source[place + offset : place + offset + fade]
            warped[place : place + fade] = leaving + self.fade_in * (entering - leaving)
            done = place + fade
        warped[done:] = source[done + offset : length + offset]
        return warped
