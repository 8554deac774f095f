"""Ids, inputs, paths and delayed values, within one process."""

import collections
import copy
import dataclasses
import inspect
import itertools
import math
import pickle
import random

import numpy
import pytest

from sisyphus import Job, Task, gs, plain, tk
from sisyphus.delayed_ops import DelayedFormat, DelayedJoin, DelayedSlice
from sisyphus.errors import HashError, SisyphusError, VariableNotSet
from sisyphus.hash import short_hash, sis_hash_helper
from sisyphus.walks import copy_arguments, extract_paths


class Holder(Job):
    def __init__(self, value=None):
        self.value = value
        self.out = self.output_path("out")
        self.out_number = self.output_var("number")

    def run(self):
        pass


@dataclasses.dataclass(frozen=True)
class Options:
    file: object


class Numbers(list):
    pass


def random_structure(chance, paths, depth=3):
    """Appends the paths that it uses to `paths`."""
    kind = chance.choice(["scalar", "path"] + ["list", "tuple", "dict", "object"] * depth)
    if kind == "scalar":
        return chance.choice([None, True, 1, 1.0, "text", b"bytes"])
    if kind == "path":
        paths.append(tk.Path(f"/{len(paths)}"))
        return paths[-1]
    items = [random_structure(chance, paths, depth - 1) for _ in range(chance.choice([0, 1, 2, 9]))]
    return {"list": items, "tuple": tuple(items), "dict": dict(enumerate(items)), "object": Options(items)}[kind]


def test_fast_copy_equals_deepcopy_and_finds_every_path():
    for seed in range(100):
        paths, others = [], []
        value = random_structure(random.Random(seed), paths)
        twin = copy_arguments(value, {}, others)
        assert twin == value and short_hash(twin) == short_hash(copy.deepcopy(value))
        assert extract_paths(others) == extract_paths(value) == set(paths)


class Tree:
    """Like i6_core's RasrConfig: any public attribute exists, and only a part of it is its state."""

    def __init__(self, shown, hidden):
        self._shown, self._hidden = shown, hidden

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)

    def __sis_state__(self):
        return {"shown": self._shown}


class Shared:
    def __deepcopy__(self, memo):
        return self


@dataclasses.dataclass(slots=True)
class Compact:
    file: object


def test_fast_copy_keeps_cycles_and_sharing_and_obeys_hooks():
    a, b, c, d = (tk.Path(name) for name in "abcd")
    loop, shared = [], Shared()
    loop.append((loop, Options(loop)))
    value = [loop, Tree([a], [b]), Compact(c), collections.OrderedDict(d=d), shared, {1}]
    holders = []
    twin = copy_arguments(value, {}, holders)
    assert twin[0] is twin[0][0][0] is twin[0][0][1].file is not loop
    assert twin[1]._hidden == [b] and twin[1]._hidden[0] is not b and twin[2:] == value[2:]
    assert [new is old for new, old in zip(twin, value, strict=True)] == [False] * 4 + [True, False]
    assert extract_paths(holders) == extract_paths(value) == {a, c, d}


def test_a_property_named_dict_hides_no_member_from_hashing_or_copying():
    class Masked:
        size = 1
        __dict__ = property(lambda self: {})

    value = Masked()
    value.size = 2
    assert sis_hash_helper(value).endswith(b"(dict, (tuple, (str, 'size'), (int, 2))))")
    assert copy_arguments(value, {}, []).size == copy.deepcopy(value).size


def test_a_path_that_init_takes_out_of_an_argument_is_an_input():
    class Taking(Job):
        def __init__(self, options):
            self.command = f"cat {options.pop('file')}"

    assert Taking({"file": tk.Path("taken")})._sis_inputs == {tk.Path("taken")}


def test_arguments_are_bound_as_python_binds_them():
    class Mixed(Job):
        def __init__(self, a, b=2, *, c, d=4):
            pass

    for count, names in itertools.product(range(4), map(set, itertools.product("abcde", repeat=3))):
        args, kwargs = range(10, 10 + count), dict.fromkeys(names, 0)
        try:
            expected = inspect.getcallargs(Mixed.__init__, None, *args, **kwargs)
        except TypeError:
            with pytest.raises(SisyphusError, match="It takes a, b, c, d"):
                Mixed(*args, **kwargs)
        else:
            assert list(Mixed(*args, **kwargs)._sis_kwargs.items()) == [(name, expected[name]) for name in "abcd"]


def test_a_job_that_holds_another_waits_for_all_that_it_can_read_there():
    first = Holder(tk.Path("corpus"))
    second = Holder(first)
    assert Holder([second])._sis_inputs == {first.value, first.out, first.out_number, second.out, second.out_number}
    assert extract_paths(second) == {second.out, second.out_number}


def test_remembering_large_values_changes_no_hash(monkeypatch):
    values = [random_structure(random.Random(seed), [], depth=2) for seed in range(200)]
    values += [dict.fromkeys("abcdefghi", number) for number in (0, 0.0, False, numpy.float64(0), bytes(8))]
    remembered = [short_hash(value) for value in 2 * values]
    monkeypatch.setattr(plain, "LARGE", math.inf)
    assert remembered == [short_hash(value) for value in 2 * values]


def test_equal_looking_values_hash_apart_in_any_order():
    values = [0, False, 0.0, -0.0, "0", b"0", 1, True, 1.0]
    for wrap in (
        lambda v: v,
        lambda v: {"key": v},
        lambda v: {v: 1},
        lambda v: [v],
        lambda v: {"key": (v,)},
        lambda v: [v] * 9,
    ):
        forward = [short_hash(wrap(value)) for value in values]
        assert len(set(forward)) == len(values)
        assert [short_hash(wrap(value)) for value in reversed(values)] == forward[::-1]


@pytest.mark.parametrize("value", [lambda: 0, numpy.zeros(2), numpy.float32(1), numpy.int64(1), Numbers(), object()])
def test_values_without_a_stable_hash_are_refused(value):
    with pytest.raises(HashError, match="Holder"):
        Holder({"nested": [value]})


def test_one_instance_for_each_id_with_its_own_copy_of_the_arguments():
    shared = [1]
    job = Holder({"a": shared, "b": shared})
    assert Holder(value={"b": [1], "a": [1]}) is job is copy.deepcopy(job)
    shared.append(2)
    assert job.value == {"a": [1], "b": [1]} and job.value["a"] is job.value["b"]


def test_init_gets_defaults_uncopied_and_arguments_that_hash_has_dropped():
    absent, default_file = object(), tk.Path("default")

    class Flexible(Job):
        __sis_hash_exclude__ = {"value": absent}

        def __init__(self, value=absent, file=default_file, **extra):
            self.seen = (value is absent, extra)

        @classmethod
        def hash(cls, parsed_args):
            del parsed_args["extra"]["verbose"]
            return super().hash(parsed_args)

    job = Flexible(verbose=True)
    assert job.seen == (True, {"verbose": True}) and job._sis_inputs == {default_file}


def test_job_without_init_and_slots_with_special_names_hash_as_in_rwths_sisyphus():
    class Bare(Job):
        pass

    class Slotted:
        __slots__ = ("__weakref__",)

    assert Bare().job_id().endswith(".C2vvGUniNIHh")
    assert sis_hash_helper(Slotted()).endswith(b"(dict, (tuple, (str, '__weakref__'), (NoneType))))")


def test_two_classes_cannot_claim_one_id():
    class Holder(Job):
        def __init__(self, value):
            pass

    globals()["Holder"]("contested")
    with pytest.raises(SisyphusError, match="Two classes claim"):
        Holder("contested")


def test_inputs_are_found_in_objects_and_jobs_but_not_in_keys_or_private_entries():
    a, b, c = (tk.Path(name, tags={name}) for name in "abc")
    other = Holder("other")
    job = Holder([Options(DelayedFormat("{}", a)), {b: 1, "_sis_hidden": c}, other])
    assert job._sis_inputs == {a, other.out, other.out_number}
    assert job.tags == {"a"}


def test_pickled_paths_are_absolute_and_keep_their_hash():
    job = Holder(Holder("first").out)
    loaded = pickle.loads(pickle.dumps(job))
    assert loaded.value.creator is None and loaded.value.path == job.value.get_path()
    assert short_hash(loaded.value) == short_hash(job.value)


@pytest.mark.parametrize("value", [3, -math.inf, "ü\n", {"a": [1.5, None, (b"x",)]}, {1}, set(), numpy.float64(0.5)])
@pytest.mark.parametrize("pickled", [False, True])
def test_variables_round_trip(tmp_path, value, pickled):
    variable = tk.Variable(str(tmp_path / "v"), pickle=pickled)
    with pytest.raises(VariableNotSet):
        variable.get()
    variable.set(value)
    assert variable.get() == value


def test_variable_files_are_parsed_and_never_executed(tmp_path):
    variable = tk.Variable(str(tmp_path / "v"))
    (tmp_path / "v").write_bytes(b"\xef\xbb\xbf [nan]\r\n")
    assert math.isnan(variable.get()[0])
    for content in ("print(1)", "", "[1,"):
        (tmp_path / "v").write_text(content)
        with pytest.raises(SisyphusError, match="no plain Python value"):
            variable.get()


def test_delayed_values(tmp_path):
    x = tk.Variable(str(tmp_path / "x"))
    expression = round(pow(1 + 2 * x, 2, 10) / 4, 1) - 20 // x
    assert not expression.is_set() and expression.fallback("unknown").get() == "unknown"
    x.set(3)
    assert expression.fallback("unknown").get() == 2.2 - 6
    assert str(x.rformat("{}-{n}", n=x + 1).replace("-", "+")) == "3+4"
    assert DelayedJoin(DelayedSlice(x.function(range), index_end=x), ",").get() == "0,1,2"
    assert tk.Delayed(max)(x, 2).get() == 3
    with pytest.raises(TypeError):
        list(x)


def test_parallel_splits_arguments_contiguously_with_earlier_shares_larger():
    for count in range(12):
        for parallel in range(6):
            task = Task("run", args=range(count), parallel=parallel)
            shares = [task.calls(index) for index in task.task_ids()]
            sizes = list(map(len, shares))
            assert [number for share in shares for (number,) in share] == list(range(count))
            assert sizes == sorted(sizes, reverse=True) and len(sizes) == min(count, parallel or count)


def test_requirements_can_be_replaced_or_merged():
    job, task = Holder("rqmt"), Task("run", rqmt={"cpu": 2, "mem": 3})
    task.set_job(job)
    job.update_rqmt("run", {"mem": 4})
    assert task.rqmt() == {"cpu": 2, "mem": 4}
    job.set_rqmt("run", {"gpu": 1})
    assert task.rqmt() == {"gpu": 1}


def test_blocks_collect_jobs_and_cache_calls():
    @tk.block(cache=True)
    def build(name):
        return [Holder(name)]

    with tk.block("outer") as outer:
        assert build("in block") is build("in block")
    assert outer.children[0].name == "build" and list(outer.children[0].jobs.values()) == [Holder("in block")]


def test_keep_values():
    job = Holder("kept")
    assert job.keep_value() is None and gs.JOB_DEFAULT_KEEP_VALUE == 50
    job.out.keep_value(70)
    assert job.keep_value() == 70
    with pytest.raises(SisyphusError):
        job.set_keep_value(100)


def test_two_tasks_of_one_name_are_refused_rather_than_one_skipped():
    class Twice(Holder):
        def tasks(self):
            yield Task("run", args=[1])
            yield Task("run", args=[2])

    with pytest.raises(SisyphusError, match="two tasks named 'run'"):
        Twice()._sis_tasks()
