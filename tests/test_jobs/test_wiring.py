"""The classes that 0.1.0 defined in recipe/ stand for the same, now that jobs/ defines them."""

import pickle

from recipe import asr, corpora
from runtime.specs import AdamW, Blstm, Ctc, OneCycle, Training
from sisyphus.tools import sis_hash


def test_a_plain_job_hashes_them_as_under_0_1_0():
    data = corpora.synthetic()
    training = Training(epochs=1, batch_seconds=1, optimizer=AdamW(), schedule=OneCycle(peak=1))
    run = asr.train("x", Ctc(encoder=Blstm(layers=1, dim=8)), data, training)
    assert (sis_hash(data), sis_hash(run)) == ("tTQ83BDUOyvc", "vVPXj5MAkiNq")  # as 0.1.0 gives


def test_pickles_find_them_under_their_old_names():
    assert pickle.loads(b"crecipe.corpora\nData\n.") is corpora.Data
    assert pickle.loads(b"crecipe.asr\nRun\n.") is asr.Run
