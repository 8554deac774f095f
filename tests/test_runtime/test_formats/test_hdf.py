import fcntl

import h5py
import numpy as np
import pytest

from runtime.errors import DataError
from runtime.formats import hdf
from runtime.formats.hdf import HdfFile, Stream, write_hdf
from tests.test_runtime.test_formats.support import ask_returnn, sample

STREAMS = {
    "data": lambda rng, length: rng.normal(size=(length, 3)).astype(np.float32),
    "classes": lambda rng, length: rng.integers(0, 4, length // 2, dtype=np.int32),
    "attention": lambda rng, length: rng.normal(size=(length, 2, 5)),
    "orth": lambda rng, length: np.array(["grüße" * length]),
}
KEY_SETS = [["data"], ["classes"], list(STREAMS)]


def random_sequences(keys):
    rng = np.random.default_rng(0)
    return [(f"séq/{length}", {key: STREAMS[key](rng, length) for key in keys}) for length in (1, 7, 4, 2)]


def as_lists(sequences):
    return [[tag, {key: array.tolist() for key, array in arrays.items()}] for tag, arrays in sequences]


@pytest.mark.parametrize("name", ["dense_sparse.hdf", "simple_multi.hdf"])
def test_returnn_samples(shared, name):
    path, expected = sample(shared, name)
    with HdfFile(path) as file:
        assert {key: [each.dim, len(each.shape) + 1] for key, each in file.streams.items()} == expected["dim_ndim"]
        assert as_lists(file.items()) == [
            [each["tag"], {key: array["values"] for key, array in each["data"].items()}] for each in expected["seqs"]
        ]


@pytest.mark.parametrize("keys", KEY_SETS)
@pytest.mark.parametrize("buffer_bytes", [10, 1000])
def test_round_trip(tmp_path, monkeypatch, keys, buffer_bytes):
    monkeypatch.setattr(hdf, "_WRITE_BUFFER_BYTES", buffer_bytes)
    sequences = random_sequences(keys)
    write_hdf(tmp_path / "a.hdf", iter(sequences))
    with HdfFile(tmp_path / "a.hdf") as file:
        assert as_lists(file.items()) == as_lists(sequences)
        np.testing.assert_array_equal(file["séq/4"][keys[0]], file[-2][keys[0]])


def test_classes_and_empty_files(tmp_path):
    write_hdf(
        tmp_path / "a.hdf", [("a", {"data": [], "b": [0]}), ("b", {"data": [2], "b": [1]})], {"b": ["x", "y", "z"]}
    )
    with HdfFile(tmp_path / "a.hdf") as file:
        assert file.streams == {"data": Stream(3, (), "int64", []), "b": Stream(3, (), "int64", ["x", "y", "z"])}
    write_hdf(tmp_path / "a.hdf", [])
    with HdfFile(tmp_path / "a.hdf") as file:
        assert len(file) == 0


def test_returnn_reads_what_we_write(tmp_path):
    written = [random_sequences(keys) for keys in KEY_SETS]
    written.append([("sparse", {"data": np.array([3, 0, 1], dtype=np.int32)})])
    paths = [str(tmp_path / f"{number}.hdf") for number in range(len(written))]
    for path, sequences in zip(paths, written, strict=True):
        write_hdf(path, sequences)
    script = f"""
        from returnn.datasets.hdf import HDFDataset
        answer = []
        for path in {paths!r}:
            data = HDFDataset(files=[path])
            data.initialize()
            data.init_seq_order(epoch=1)
            data.load_seqs(0, data.num_seqs)
            keys, numbers = data.get_data_keys(), range(data.num_seqs)
            answer.append([[data.get_tag(i), {{k: data.get_data(i, k).tolist() for k in keys}}] for i in numbers])
    """
    assert ask_returnn(script) == [as_lists(sequences) for sequences in written]


@pytest.fixture
def old_file(tmp_path):
    """One column of lengths, padded tags, a size without its rank, and no labels."""
    with h5py.File(tmp_path / "old.hdf", "w") as file:
        file["inputs"] = [5, 6, 7]
        file["targets/data/classes"] = [0, 1, 0]
        file.create_group("targets/size").attrs["classes"] = 2
        file["seqLengths"] = [2, 1]
        file["seqTags"] = np.array([b"a\0junk", b"b"], dtype="S8")
        file.attrs["inputPattSize"] = 9
    return tmp_path / "old.hdf"


def test_very_old_files(old_file):
    with HdfFile(old_file) as file:
        assert as_lists(file.items()) == [
            ["a", {"data": [5, 6], "classes": [0, 1]}],
            ["b", {"data": [7], "classes": [0]}],
        ]
        assert [stream.dim for stream in file.streams.values()] == [9, 2]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("seqLengths", {"data": [2, 5]}, "lengths of 'data' do not fit"),
        ("seqLengths", {"data": [2]}, "2 tags, but the lengths of 1"),
        ("seqLengths", {"shape": 10**12, "dtype": "i4", "chunks": 10}, "bytes at once"),
        ("seqTags", {"shape": 10**12, "dtype": "S1", "chunks": 10}, "more than 100,000,000 entries"),
        ("inputs", {"shape": 3, "dtype": "u1", "external": "elsewhere"}, "refers to another file"),
        ("seqTags", {"data": 1}, "not in RETURNN's HDF layout"),
    ],
)
def test_faulty_files(old_file, name, options, message):
    with h5py.File(old_file, "a") as file:
        del file[name]
        file.create_dataset(name, **options)
    with pytest.raises(DataError, match=message):
        HdfFile(old_file)


def test_flipped_bytes_end_in_data_or_a_message(old_file):
    rng = np.random.default_rng(0)
    original = np.fromfile(old_file, np.uint8)
    refused = 0
    for _ in range(60):
        damaged = original.copy()
        damaged[rng.integers(len(original), size=8)] = rng.integers(256, size=8)
        damaged.tofile(old_file)
        try:
            with HdfFile(old_file) as file:
                list(file.items())
        except DataError:
            refused += 1
    assert refused > 0


def test_a_file_that_is_cut_short(old_file):
    old_file.write_bytes(old_file.read_bytes()[:-100])
    with pytest.raises(DataError, match="is damaged"):
        HdfFile(old_file)


@pytest.mark.parametrize(
    ("second", "message"),
    [({"other": [1]}, "has the keys"), ({"data": [0.5]}, "earlier ones are"), ({"data": [2]}, "holds the index 2")],
)
def test_unlike_sequences_leave_no_file(tmp_path, second, message):
    with pytest.raises(DataError, match=message):
        write_hdf(tmp_path / "a.hdf", [("a", {"data": [1]}), ("b", second)], {"data": 2})
    assert not list(tmp_path.iterdir())


def test_values_beyond_the_type_of_the_first_sequence_are_not_clipped(tmp_path):
    with pytest.raises(DataError, match="beyond int8"):
        write_hdf(tmp_path / "a.hdf", [("a", {"data": np.array([1], np.int8)}), ("b", {"data": [300]})])


def test_a_target_does_not_hide_the_inputs(tmp_path):
    write_hdf(tmp_path / "a.hdf", [("a", {"data": [1], "other": [2, 3]})])
    with h5py.File(tmp_path / "a.hdf", "a") as file:
        file.move("targets/data/other", "targets/data/data")
    with pytest.raises(DataError, match="both inputs and a target"):
        HdfFile(tmp_path / "a.hdf")


def test_a_file_is_read_without_a_lock(old_file):
    """Here it is another's lock that makes flock fail; on some Lustre and NFS mounts it always does."""
    with open(old_file, "rb") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with pytest.raises(OSError, match="lock"):
            h5py.File(old_file, locking=True)
        with HdfFile(old_file) as file:
            assert len(file) > 0


def test_sequences_that_are_only_declared_are_refused_unread(tmp_path):
    with h5py.File(tmp_path / "a.hdf", "w") as file:
        file["inputs"] = np.zeros((1, 1))
        file.create_dataset("seqTags", (99_000_000,), h5py.string_dtype(), chunks=True)
        file.create_dataset("seqLengths", (99_000_000, 2), np.int32, chunks=True)
    with pytest.raises(DataError, match="declares 99,000,000 entries, but from entry 0 they are all ''"):
        HdfFile(tmp_path / "a.hdf")
