"""VALUES are hashed with short_hash; JOBS yield their id. Each entry is built only when its case runs."""

import collections
import functools
import pathlib

from toy import jobs, things

from recipe import prefixed
from sisyphus import tk
from sisyphus.hash import short_hash


def text():
    return tk.Path("/corpora/toy/train.txt")


def count():
    return jobs.Count(text())


def delayed_ops():
    from sisyphus import delayed_ops

    return delayed_ops


def numpy():
    import numpy

    return numpy


def diamond():
    words, letters = count(), jobs.Count(text(), unit="letter")
    merged = jobs.Gather(words.out_table, letters.out_table)
    return jobs.Train(merged.out, {"labels": words.out_total + 1, "frontend": things.Frontend()})


VALUES = {
    "none": lambda: None,
    "true": lambda: True,
    "int_one": lambda: 1,
    "int_negative": lambda: -42,
    "float_one": lambda: 1.0,
    "float_small": lambda: 1e-05,
    "complex": lambda: 1 - 2j,
    "str_empty": lambda: "",
    "str_quote": lambda: "it's",
    "str_unicode": lambda: "Grüße 语音\n",
    "bytes": lambda: b"\x00raw\xff",
    "list_empty": lambda: [],
    "list": lambda: [1, "two", 3.0, None],
    "tuple": lambda: (1, "two", 3.0, None),
    "set_sorted_as_bytes": lambda: {10, 9, 100},
    "frozenset": lambda: frozenset({"b", "a"}),
    "dict_empty": lambda: {},
    "dict": lambda: {"b": 1, "a": 2},
    "dict_mixed_keys": lambda: {1: "x", "1": "y", None: "z", (1, 2): "w"},
    "dict_nested": lambda: {"net": {"layers": [{"dim": 512}, {"dim": 256}], "dropout": 0.1}},
    "ordered_dict": lambda: collections.OrderedDict([("b", 1), ("a", 2)]),
    "long_str_4096_bytes": lambda: "x" * 4087,
    "long_str_4097_bytes": lambda: "x" * 4088,
    "long_list_inside_dict": lambda: {"ids": list(range(1000)), "name": "long"},
    "function": lambda: things.scale,
    "function_under_recipe_prefix": lambda: prefixed.helper,
    "builtin_function": lambda: len,
    "class": lambda: things.Plain,
    "class_nested": lambda: things.Plain.Inner,
    "class_builtin": lambda: int,
    "class_enum": lambda: things.Window,
    "class_job": lambda: jobs.Count,
    "partial": lambda: functools.partial(things.scale, factor=3),
    "bound_method": lambda: things.Plain(a=1).describe,
    "enum_int_value": lambda: things.Window.HANN,
    "enum_str_value": lambda: things.Window.HAMMING,
    "namedtuple": lambda: things.Span(0.5, 2),
    "dataclass": lambda: things.Frontend(bins=40),
    "object_empty": lambda: things.Plain(),
    "object": lambda: things.Plain(rate=16000, _private=True),
    "object_slots": lambda: things.Slotted(1, [2]),
    "object_sis_state": lambda: things.WithSisState("yes", "no"),
    "object_getstate": lambda: things.WithGetstate(),
    "object_own_bytes": lambda: [things.WithOwnBytes()],
    "pathlib": lambda: pathlib.PurePosixPath("/corpora/toy/a.wav"),
    "numpy_float64": lambda: numpy().float64(0.25),
    "path_absolute": text,
    "path_relative": lambda: tk.Path("data/dev.txt", cached=True),
    "path_hash_overwrite": lambda: tk.Path("/anywhere/lexicon.gz", hash_overwrite="toy-lexicon"),
    "path_join_right": lambda: tk.Path("/anywhere/tools", hash_overwrite="tools").join_right("bin"),
    "path_of_job": lambda: count().out_table,
    "path_of_job_join_right": lambda: count().out_dir.join_right("part.1"),
    "path_from_setup_path": lambda: tk.setup_path("toy")("files/words.txt"),
    "variable_of_job": lambda: count().out_total,
    "job_as_value": lambda: [count()],
    "delayed_plain": lambda: delayed_ops().Delayed([1, 2]),
    "delayed_add": lambda: count().out_total + 1,
    "delayed_reflected_sub": lambda: 100 - count().out_total,
    "delayed_getitem": lambda: count().out_total["dev"],
    "delayed_format": lambda: delayed_ops().DelayedFormat("{}:{n}", text(), n=3),
    "delayed_function": lambda: count().out_total.function(things.scale, factor=4),
    "delayed_join": lambda: delayed_ops().DelayedJoin([text(), "extra"], ","),
}

JOBS = {
    "no_args": lambda: jobs.NoArgs(),
    "defaults_left_out": count,
    "defaults_spelled_out": lambda: jobs.Count(lowercase=False, unit="word", text=text()),
    "positional": lambda: jobs.Count(text(), "letter", True),
    "subclass": lambda: jobs.CountChild(text()),
    "tags": lambda: jobs.Count(text(), "line", sis_tags={"tagged"}),
    "varargs_empty": lambda: jobs.Gather("a"),
    "varargs_filled": lambda: jobs.Gather("a", "b", "c", separator=",", strip=True),
    "exclude_at_default": lambda: jobs.Extended(text()),
    "exclude_equal_value": lambda: jobs.Extended(text(), dither=0.0),
    "exclude_changed": lambda: jobs.Extended(text(), dither=0.1),
    "overwrite_hit": lambda: jobs.Renamed("vorbis"),
    "overwrite_miss": lambda: jobs.Renamed("flac"),
    "version": lambda: jobs.Versioned(3),
    "hash_override": lambda: jobs.Train(text(), {"lr": 0.001}, hours=99),
    "hash_literal": lambda: jobs.Named("baseline-v1.0"),
    "recipe_prefix": lambda: prefixed.Prefixed(1),
    "chain": lambda: jobs.Count(jobs.NoArgs().out),
    "diamond": diamond,
}


def cases():
    found = {f"value/{name}": lambda make=make: short_hash(make()) for name, make in VALUES.items()}
    found["digest/length_20"] = lambda: short_hash("abc", length=20)
    found.update({f"job/{name}": lambda make=make: make().job_id() for name, make in JOBS.items()})
    return found
