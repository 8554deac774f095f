"""The workflow manager: describe work as a graph of jobs, and `sis manager` runs what is missing.

Job ids and the layout on disk are those of RWTH's Sisyphus, so its recipes and finished work carry over.
"""

import os
import sys

from sisyphus import global_settings as gs
from sisyphus import toolkit as tk
from sisyphus.engine import default_engine
from sisyphus.errors import describe_briefly
from sisyphus.job import Job
from sisyphus.job_path import Path, setup_path
from sisyphus.task import Task

__all__ = ["Job", "Path", "Task", "gs", "setup_path", "tk"]

#: RWTH's package, which has the same name, lacks this.
IMPLEMENTATION = "merope"

# Here, because the engines import the settings.
gs.engine = default_engine

# Last, so that a settings file can import any part of this package.
try:
    gs.load_settings()
except Exception as error:
    # Our own command has not got as far as handling errors itself.
    if os.path.basename(sys.argv[0]) == "sis" or sys.argv[0] == os.path.join(__path__[0], "__main__.py"):
        sys.exit(f"sis: {describe_briefly(error, gs.BASE_DIR)}")
    raise
