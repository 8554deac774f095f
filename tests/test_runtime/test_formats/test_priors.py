import numpy as np
import pytest

from runtime.errors import DataError
from runtime.formats.priors import read_prior, write_prior
from tests.test_runtime.test_formats.support import fuzz

PRIOR = np.array([-0.1, -2.5e-7, -30, -np.inf], dtype=np.float32)


@pytest.mark.parametrize("name", ["prior.txt", "prior.xml", "prior.xml.gz"])
def test_round_trip_and_damaged_files(tmp_path, name):
    write_prior(tmp_path / name, PRIOR)
    np.testing.assert_array_equal(read_prior(tmp_path / name), PRIOR)
    fuzz(read_prior, tmp_path / name, count=100)


def test_numpy_reads_ours_and_we_read_numpys(tmp_path):
    write_prior(tmp_path / "ours.txt", PRIOR)
    np.savetxt(tmp_path / "theirs.txt", np.loadtxt(tmp_path / "ours.txt"), header="a comment")
    np.testing.assert_array_equal(read_prior(tmp_path / "theirs.txt"), PRIOR)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-1\nnan\n", "line 2: 'nan' is not a log-probability"),
        ("0.25\n0.75\n", "holds probabilities"),
        ("", "no numbers"),
        ('<vector-f32 size="3">-1 -2</vector-f32>', "declares 3 values and holds 2"),
        ('<!DOCTYPE v [<!ENTITY e "-1">]>\n<vector-f32 size="1">&e;</vector-f32>', "line 2: '&e;' is not"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "prior").write_text(text)
    with pytest.raises(DataError, match=message):
        read_prior(tmp_path / "prior")
