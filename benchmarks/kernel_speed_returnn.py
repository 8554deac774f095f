"""Runs RETURNN's FastBaumWelch on saved arguments: `PEER_PYTHON kernel_speed_returnn.py IN.pt OUT.pt [THREADS]`.

RETURNN compiles its op on first use, which takes a C++ compiler and a minute. That is not timed.
"""

import sys
import time

import torch
from returnn.torch.util.native_op import fast_baum_welch

if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[3]) if len(sys.argv) > 3 else 1)
    am_scores, edges, weights, start_end_states, mask = torch.load(sys.argv[1])
    automata = {"edges": edges, "weights": weights, "start_end_states": start_end_states}
    fast_baum_welch(am_scores=am_scores[:2], seq_mask=mask[:2], **automata)
    start = time.perf_counter()
    outputs = fast_baum_welch(am_scores=am_scores, seq_mask=mask, **automata)
    seconds = time.perf_counter() - start
    torch.save({"outputs": tuple(outputs), "seconds": seconds}, sys.argv[2])
