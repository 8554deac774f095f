import zipfile

import numpy as np
import pytest
import soundfile

from runtime.errors import DataError
from runtime.formats import audio_members
from runtime.formats.audio import probe_audio, read_audio, write_audio
from runtime.formats.corpus import Utterance
from tests.test_runtime.test_formats.support import fuzz

RATE = 16000
FORMATS = {"wav": {}, "flac": {}, "ogg": {}, "mp3": {}, "sph": {"format": "NIST"}, "aiff": {}}


def chirp(seconds, rate=RATE):
    time = np.arange(round(seconds * rate)) / rate
    return 0.4 * np.sin(2 * np.pi * (200 + 40 * time) * time)


def read(path, rate=RATE, **fields):
    return read_audio(Utterance(tag="u", audio=str(path), **fields), rate)


@pytest.fixture(scope="module", params=FORMATS)
def recording(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / f"long.{request.param}"
    soundfile.write(path, chirp(24), RATE, **FORMATS[request.param])
    return path


def test_segments_equal_slices_of_the_whole_file(recording):
    whole = read(recording)
    assert whole.dtype == np.float32
    assert probe_audio(str(recording)) == (24, RATE, 1)
    np.testing.assert_allclose(whole[1000:-1000], chirp(24)[1000:-1000], atol=0.1)
    for first in [0, 1, 5000, 77777, 160001, 300000, 370000, 24 * RATE - 800]:
        segment = read(recording, start=first / RATE, duration=0.05)
        np.testing.assert_allclose(segment, whole[first : first + 800], atol=1e-4, err_msg=f"from sample {first}")


@pytest.mark.parametrize("kept", [0, 0.5, 0.9])
def test_truncation_is_noticed(recording, tmp_path, kept):
    data = recording.read_bytes()
    (tmp_path / recording.name).write_bytes(data[: int(kept * len(data))])
    with pytest.raises(DataError, match="truncated"):
        probe_audio(str(tmp_path / recording.name))


def test_a_wav_written_into_a_pipe_is_not_truncated(tmp_path):
    write_audio(tmp_path / "a.wav", chirp(1), RATE)
    data = bytearray((tmp_path / "a.wav").read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(data)
    assert probe_audio(str(tmp_path / "a.wav")).duration == 1


@pytest.mark.parametrize(
    ("rate", "subtype"), [(8000, "ULAW"), (11025, "PCM_U8"), (44100, "PCM_24"), (48000, "FLOAT"), (16000, "PCM_32")]
)
def test_any_rate_depth_and_channel_count(tmp_path, rate, subtype):
    signal = chirp(1, rate)
    soundfile.write(tmp_path / "a.wav", np.stack([0 * signal, signal, signal / 2], axis=1), rate, subtype)
    for channel, gain in {None: 0.5, 0: 0, 1: 1}.items():
        samples = read(tmp_path / "a.wav", channel=channel)
        np.testing.assert_allclose(samples[200:-200], gain * chirp(1)[200:-200], atol=0.02)


def test_refusals(tmp_path):
    write_audio(tmp_path / "a.wav", chirp(1), RATE)
    assert len(read(tmp_path / "a.wav", duration=1.01)) == RATE
    with pytest.raises(DataError, match="ends at 1.00 s"):
        read(tmp_path / "a.wav", start=0.5, duration=1)
    with pytest.raises(DataError, match="asks for channel 1"):
        read(tmp_path / "a.wav", channel=1)
    with pytest.raises(DataError, match="no such file"):
        read(tmp_path / "b.wav")
    header = "NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nsample_rate -i 8000\nend_head\n"
    (tmp_path / "a.sph").write_text(header.ljust(2000))
    with pytest.raises(DataError, match="sph2pipe"):
        read(tmp_path / "a.sph")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_members_of_zip_files(tmp_path, monkeypatch, method):
    write_audio(tmp_path / "a.wav", chirp(0.01), RATE)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in {"first": "something else", "a.wav": (tmp_path / "a.wav").read_bytes()}.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
        member = audio_members.zip_member(str(tmp_path / "a.zip"), archive.getinfo("a.wav"))
    np.testing.assert_array_equal(read(member), read(tmp_path / "a.wav"))
    fuzz(lambda _: read(member), tmp_path / "a.zip", count=100)
    monkeypatch.setattr(audio_members, "MAX_MEMBER_BYTES", 100)
    with pytest.raises(DataError, match="more than 100 bytes"):
        read(member)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_an_mp3_that_does_not_declare_its_length_is_never_cut_silently(tmp_path, rate):
    def without_xing_frame(*halves):
        soundfile.write(
            tmp_path / "a.mp3", np.concatenate(halves), rate, bitrate_mode="VARIABLE", compression_level=0.5
        )
        data = (tmp_path / "a.mp3").read_bytes()
        (tmp_path / "a.mp3").write_bytes(b"ID3\3\0\0\0\0\1\0" + bytes(128) + data[data.index(data[:2], 100) :])
        return str(tmp_path / "a.mp3")

    silence, noise = np.zeros(rate), np.random.default_rng(0).normal(0, 0.2, rate)
    path = without_xing_frame(silence, noise)
    assert probe_audio(path).duration == len(read(path, rate)) / rate == pytest.approx(2, abs=0.1)
    path = without_xing_frame(noise, silence)  # libsndfile's guess is too short, so FFmpeg reads the end
    assert probe_audio(path).duration == len(read(path, rate)) / rate == pytest.approx(2, abs=0.1)
    np.testing.assert_allclose(read(path, rate, duration=0.2), read(path, rate)[: rate // 5], atol=1e-4)
