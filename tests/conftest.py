import pytest

from tests.support import ROOT, missing


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds third-party audio and sample files."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        missing("needs the folder ../shared with audio and sample files")
    return folder
