"""The one step of the build that pyproject.toml cannot describe."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithTemplate(build_py):
    """Puts what `sis init` copies inside `jobs`, where it cannot be mistaken for a user's `recipe` or `setups`."""

    def run(self):
        if self.editable_mode:  # then `sis init` reads the checkout
            return super().run()
        shutil.rmtree(self.build_lib, ignore_errors=True)  # or files deleted since the last build would be shipped
        super().run()
        template = Path(self.build_lib, "jobs", "_template")
        for folder in ("recipe", "setups"):
            shutil.copytree(folder, template / folder, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy("settings.py", template)


setup(cmdclass={"build_py": BuildWithTemplate})
