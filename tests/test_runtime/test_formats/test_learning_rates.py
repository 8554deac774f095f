import math

import numpy as np
import pytest

from runtime.errors import DataError
from runtime.formats.learning_rates import EpochData, read_learning_rates, write_learning_rates
from runtime.training.selection import ranked_epochs
from tests.test_runtime.test_formats.support import fuzz, sample


def test_returnn_sample_is_read_and_written_again_byte_for_byte(shared, tmp_path):
    path, expected = sample(shared, "learning_rates")
    epochs = read_learning_rates(path)
    for epoch, values in expected.items():
        meta = {f":meta:{key}": value for key, value in values["meta"].items()}
        assert epochs[int(epoch)] == EpochData(values["learning_rate"], values["error"] | meta)
    write_learning_rates(tmp_path / "copy", epochs)
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()


def test_old_and_odd_entries(tmp_path):
    (tmp_path / "rates").write_text(
        "{3: EpochData(learningRate=np.float64(0.1), error={}), 1: EpochData(learningRate=1, error=0.5),\n"
        "2: EpochData(learningRate=0.2, error={'dev_score_output/output_prob': inf, 'dev_error': np.float32(0.25)})}"
    )
    assert list(read_learning_rates(tmp_path / "rates").items()) == [
        (1, EpochData(1.0, {"dev_score": 0.5})),
        (2, EpochData(0.2, {"dev_score_output/output_prob": math.inf, "dev_error": 0.25})),
        (3, EpochData(0.1, {})),
    ]


def test_nan_is_written_so_that_python_reads_it(tmp_path):
    write_learning_rates(tmp_path / "rates", {1: EpochData(0.1, {"dev_loss": np.float32("nan")})})
    assert "float('nan')" in (tmp_path / "rates").read_text()
    assert math.isnan(read_learning_rates(tmp_path / "rates")[1].error["dev_loss"])


def test_the_main_loss_stays_first_so_that_it_decides_the_best_epoch(tmp_path):
    scores = [{"dev_loss_transducer": 1.0, "dev_loss_ctc": 3.0}, {"dev_loss_transducer": 2.0, "dev_loss_ctc": 2.0}]
    write_learning_rates(tmp_path / "rates", {epoch: EpochData(0.1, error) for epoch, error in enumerate(scores, 1)})
    assert ranked_epochs(read_learning_rates(tmp_path / "rates"), None) == [1, 2]


def test_another_file_is_refused(tmp_path):
    (tmp_path / "rates").write_text("{'tag': 'words'}")
    with pytest.raises(DataError, match="no learning_rates file"):
        read_learning_rates(tmp_path / "rates")


def test_damaged_files(tmp_path):
    write_learning_rates(tmp_path / "rates", {1: EpochData(0.1, {"a": math.nan, ":meta:b": "c"}), 2: EpochData(0.2)})
    fuzz(read_learning_rates, tmp_path / "rates")
