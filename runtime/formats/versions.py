"""Our own files say which version of their format they have, so that no Merope misreads those of a later one."""

import os

from runtime.errors import DataError


def check_version(path: str | os.PathLike[str], found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise DataError(f"{path} is damaged: its format version is {found!r:.40}. Make it again.")
    if found > newest:
        raise DataError(
            f"{path} was written by a newer Merope: it has format {found}, and this one reads up to {newest}. "
            "Upgrade to read it."
        )
