from pathlib import Path

from tests.test_sisyphus import random_values
from tests.test_sisyphus.test_against_rwth.support import under_both


def test_generated_values_hash_alike_or_are_refused_by_both(setup, rwth_sis):
    setup.write("recipe/random_values.py", Path(random_values.__file__).read_text())
    setup.config("")
    ours, theirs = under_both(setup, rwth_sis, "list(map(__import__('random_values').digest, range(3000)))")
    assert [seed for seed in range(3000) if ours[seed] != theirs[seed]] == []
    assert len(set(ours)) > 1500 and None in ours
