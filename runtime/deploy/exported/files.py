"""The files of an export, as onnxruntime runs them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from runtime.errors import DataError, MeropeError
from runtime.extras import import_extra
from runtime.formats.signatures import refuse_lfs_pointer
from runtime.formats.versions import check_version
from runtime.specs.configs.tools import part_file

FORMAT_VERSION = 1
VERSION_KEY = "merope_format_version"

Arrays = dict[str, np.ndarray]


class OnnxFile:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise DataError(f"There is no file {path}. An export has all the files whose names begin alike.")
        refuse_lfs_pointer(path)
        onnxruntime = import_extra("onnxruntime", "onnx")
        options = onnxruntime.SessionOptions()
        threads = os.environ.get("OMP_NUM_THREADS", "")  # a job's cores, which onnxruntime alone would not heed
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the files of a model take turns
        options.enable_mem_pattern = False  # a plan for each length of audio would be used once
        self.path = path
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no common base
            raise DataError(f"{path} is damaged or is no ONNX file: {str(error).rpartition(' : ')[2]}") from None
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Arrays:
        """Inputs that the file does not take are left out."""
        try:
            found = self._session.run(None, {name: inputs[name] for name in self._inputs})
        except Exception as error:
            raise MeropeError(f"{self.path} cannot be run: {error}") from None
        return dict(zip(self.outputs, found, strict=True))

    def part(self, name: str) -> "OnnxFile":
        return OnnxFile(Path(part_file(self.path, name)))

    def metadata(self) -> dict[str, Any]:
        """The entries that hold JSON. Other tools add entries of their own."""
        entries = {}
        for key, text in self._session.get_modelmeta().custom_metadata_map.items():
            try:
                entries[key] = json.loads(text)
            except ValueError:
                continue
        check_version(self.path, entries.get(VERSION_KEY, 1), FORMAT_VERSION)
        return entries

    def first_states(self) -> Arrays:
        """Of a predictor or decoder, for one hypothesis."""
        types = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(bool)": np.bool_}
        return {
            each.name: np.zeros([1, *(0 if size == "positions" else size for size in each.shape[1:])], types[each.type])
            for each in self._session.get_inputs()
            if each.name.startswith("state_")
        }

    def step(self, label: int, states: Arrays, context: Mapping[str, np.ndarray]) -> tuple[Arrays, Arrays]:
        """The outputs after `label`, and the next states."""
        outputs = self({**context, **states, "labels": np.array([label])})
        return outputs, {name: outputs[f"next_{name}"] for name in states}
