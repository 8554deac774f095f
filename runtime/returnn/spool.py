"""Epochs that can only be read in order, made into datasets that the trainer can enter anywhere.

A process of its own writes each epoch into a temporary file, one epoch ahead of the training. The trainer and its
loaders map that file. The process removes its folder when the one that started it has ended, even by a kill.
"""

import collections
import contextlib
import gc
import mmap
import os
import pickle
import select
import shutil
import signal
import struct
import sys
import tempfile
import traceback
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import torch

from runtime.data.batch import Attributes
from runtime.data.datasets import Dataset
from runtime.errors import DataError, MeropeError
from runtime.progress import with_progress

_NUMBER = struct.Struct("q")


class Item(NamedTuple):
    tag: str
    streams: dict[str, np.ndarray]
    attributes: Attributes
    batch: int | None
    """The number of its batch, if the data comes in batches."""


class Spooled(Dataset):
    """The file has each item as a pickle, then their index, and last the place of that."""

    def __init__(self, file: Path) -> None:
        with open(file, "rb") as stream:
            self._bytes = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        [place] = _NUMBER.unpack(self._bytes[-_NUMBER.size :])
        self._offsets, self._lengths, numbers = pickle.loads(self._bytes[place:])
        self.lengths = np.max(list(self._lengths.values()), axis=0)
        if len(numbers):
            self.batches = np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers)) + 1)

    def stream_lengths(self, key: str) -> np.ndarray:
        return self._lengths[key]

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        item = self._item(index)
        return item.tag, item.streams

    def attributes(self, index: int) -> Attributes:
        return self._item(index).attributes

    def _item(self, index: int) -> Item:
        return pickle.loads(self._bytes[self._offsets[index] : self._offsets[index + 1]])


class Spool:
    def __init__(self, read: Callable[[int], Iterable[Item]], name: str) -> None:
        """`read(epoch)` runs in the new process, and only there."""
        self._name, self._owner = name, os.getpid()
        self._folder = Path(tempfile.mkdtemp(prefix="merope-epochs-"))
        requests, self._requests = os.pipe()
        self._end_of_life, alive = os.pipe()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        if not (writer := os.fork()):
            self._serve(read, requests)
        os.close(requests)
        os.close(alive)
        weakref.finalize(self, _stop, self._owner, writer, [self._requests, self._end_of_life])

    def epoch(self, number: int, and_next: bool = False) -> Spooled:
        """Waits until it is written. Any fork of the owner may ask."""
        if os.getpid() == self._owner:
            for earlier in self._folder.glob("*.epoch"):
                if int(earlier.stem) < number:
                    earlier.unlink()
        while (dataset := self._open(number)) is None:
            self._request(number)
            while not self._file(number).exists():
                if select.select([self._end_of_life], [], [], 0.01)[0]:
                    raise self._failure()
        if and_next:
            self._request(number + 1)
        return dataset

    def _file(self, number: int) -> Path:
        return self._folder / f"{number}.epoch"

    def _open(self, number: int) -> Spooled | None:
        if (error := self._file(number).with_suffix(".error")).exists():
            raise DataError(f"{self._name}: {error.read_text()}")
        with contextlib.suppress(FileNotFoundError):
            return Spooled(self._file(number))
        return None

    def _request(self, number: int) -> None:
        try:
            os.write(self._requests, _NUMBER.pack(number))
        except BrokenPipeError:
            raise self._failure() from None

    def _failure(self) -> MeropeError:
        shutil.rmtree(self._folder, ignore_errors=True)
        return MeropeError(f"The process that reads {self._name} has died, perhaps for lack of memory.")

    def _serve(self, read: Callable[[int], Iterable[Item]], requests: int) -> NoReturn:
        try:
            gc.freeze()  # as in read_ahead
            torch.set_num_threads(1)
            for meant_for_owner in (signal.SIGINT, signal.SIGUSR1):
                signal.signal(meant_for_owner, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda *_: self._exit())
            while os.getppid() == self._owner:
                if select.select([requests], [], [], 1)[0]:
                    [number] = _NUMBER.unpack(os.read(requests, _NUMBER.size))
                    if not self._file(number).exists():
                        self._write_or_explain(read, number)
        finally:
            self._exit()

    def _exit(self) -> NoReturn:
        import psutil

        for child in psutil.Process().children(recursive=True):  # some datasets have workers
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)

    def _write_or_explain(self, read: Callable[[int], Iterable[Item]], number: int) -> None:
        partial = self._folder / "partial"
        try:
            self._write(read(number), partial)
        except Exception as error:
            partial.unlink(missing_ok=True)
            cause = str(error) if isinstance(error, MeropeError | OSError) else traceback.format_exc().rstrip()
            if isinstance(error, OSError) and not shutil.disk_usage(self._folder).free > 1 << 30:
                cause += f". {self._folder} must hold two epochs. Set TMPDIR, or raise partition_epoch."
            self._file(number).with_suffix(".error").write_text(cause)
            partial.touch()
        partial.rename(self._file(number))

    def _write(self, items: Iterable[Item], file: Path) -> None:
        offsets, numbers = [0], []
        lengths: dict[str, list[int]] = collections.defaultdict(list)
        with open(file, "wb") as stream:
            for item in with_progress(items, "sequences of an epoch prepared"):
                if os.getppid() != self._owner:
                    self._exit()
                pickle.dump(item, stream, protocol=5)
                offsets.append(stream.tell())
                numbers += [] if item.batch is None else [item.batch]
                for key, values in item.streams.items():
                    lengths[key].append(len(values))
            if not lengths:
                raise DataError("An epoch has no sequence with the keys of extern_data, within the length limits.")
            arrays = {key: np.array(sizes) for key, sizes in lengths.items()}
            pickle.dump((np.array(offsets), arrays, np.array(numbers)), stream)
            stream.write(_NUMBER.pack(offsets[-1]))


def _stop(owner: int, writer: int, pipes: list[int]) -> None:
    if os.getpid() == owner:
        os.kill(writer, signal.SIGTERM)
        os.waitpid(writer, 0)
        for pipe in pipes:
            os.close(pipe)
