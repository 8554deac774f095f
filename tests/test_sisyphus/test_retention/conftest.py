from tests.test_sisyphus.test_inspection.conftest import lab, new_lab

__all__ = ["lab", "new_lab"]
