"""Sequence losses and layers. Each has a slow reference in torch, a numba path for CPUs and a Triton path for GPUs.

Logits are unnormalised, and losses are per sequence, shape [B]. An impossible alignment has an infinite loss and a zero
gradient. Padding is ignored, even if it holds NaN. A logit of -inf rules its paths out, and one of NaN or +inf makes
that sequence's loss NaN. A length or a label out of range, or a blank among the targets, raises ValueError. Half
precision gives a float32 loss, and float64 runs the reference. There are no second derivatives.

Paths are summed in float64, so float32 gradients stay within 1e-3 of float64 ones even over 4,000 frames. Posteriors
below 2e-16 may count as zero in a gradient.
"""

from runtime.kernels.automata import Automata
from runtime.kernels.automata.topologies import HmmCosts, ctc_automata, hmm_automata, loop_automata, staircase_automata
from runtime.kernels.backends import backend_for
from runtime.kernels.ctc import ctc_loss
from runtime.kernels.distance import edit_distance
from runtime.kernels.full_sum import fast_baum_welch, full_sum_loss
from runtime.kernels.lstm import MaskedLstm
from runtime.kernels.rnnt import rnnt_loss
from runtime.kernels.rnnt.lean import lean_rnnt_loss
from runtime.kernels.rnnt.pruned import PrunedLosses, pruned_rnnt_loss
from runtime.kernels.viterbi import Alignment, viterbi_alignment

__all__ = [
    "Alignment",
    "Automata",
    "HmmCosts",
    "MaskedLstm",
    "PrunedLosses",
    "backend_for",
    "ctc_automata",
    "ctc_loss",
    "edit_distance",
    "fast_baum_welch",
    "full_sum_loss",
    "hmm_automata",
    "lean_rnnt_loss",
    "loop_automata",
    "pruned_rnnt_loss",
    "rnnt_loss",
    "staircase_automata",
    "viterbi_alignment",
]
