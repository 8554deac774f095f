import pytest

from runtime.tasks import run_task
from tests.tiny import train_config


@pytest.fixture(scope="package")
def job(tones, tmp_path_factory):
    """The folder of a Train job whose model knows the tones. Nothing else that it was made from is in it."""
    folder = tmp_path_factory.mktemp("Train")
    run_task(train_config(tones, folder / "output/models", num_epochs=25))
    return folder


@pytest.fixture(autouse=True)
def commands_run_in_process(in_process):
    pass


@pytest.fixture
def arpa(tmp_path):
    unigrams = "-99 <s>\n-0.6 </s>\n-2 <unk>\n-0.5 low\n-0.6 mid\n-0.7 high\n"
    (tmp_path / "words.arpa").write_text(f"\\data\\\nngram 1=6\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    return tmp_path / "words.arpa"
