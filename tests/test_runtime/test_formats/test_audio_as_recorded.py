"""Audio as phones, browsers, telephone systems and pipes write it."""

import io
import sys

import av
import numpy as np
import pytest
import soundfile

from runtime.errors import DataError, MeropeError
from runtime.formats import audio
from runtime.formats.audio import check_samples, probe_audio, read_audio, stream_audio, write_audio
from runtime.formats.corpus import Utterance
from tests.test_runtime.test_formats.support import fuzz, save
from tests.test_runtime.test_formats.test_audio import RATE, chirp, read


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def encoded(container, codec, seconds=2, piped=False, **options):
    file = Pipe() if piped else io.BytesIO()
    with av.open(file, "w", format=container, options={"fflags": "+bitexact", **options}) as output:
        stream = output.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(chirp(seconds).astype(np.float32)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def strongest_frequency(samples):
    return np.abs(np.fft.rfft(samples, RATE)).argmax()


WRITERS = {
    "a phone": ("mp4", "aac", {}),
    "Safari": ("mp4", "aac", {"piped": True, "movflags": "frag_keyframe+empty_moov"}),
    "Chrome": ("webm", "libopus", {"piped": True, "live": "1"}),
    "a stream": ("adts", "aac", {}),
    "a telephone system": ("wav", "g722", {}),
    "MP3 in WAV": ("wav", "libmp3lame", {}),
    "FLAC in a pipe": ("flac", "flac", {"piped": True}),
    "RF64 in a pipe": ("wav", "pcm_s16le", {"piped": True, "rf64": "always"}),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_what_libsndfile_lacks_is_read_whole_and_in_segments(tmp_path, writer):
    container, codec, options = WRITERS[writer]
    path = save(tmp_path / "recording", encoded(container, codec, seconds=13, **options))
    duration = probe_audio(str(path)).duration
    assert duration == pytest.approx(13, abs=0.15)
    assert len(read(path)) == len(read(path, duration=duration)) == round(duration * RATE)
    for start in 1, 12:  # without and with a seek
        segment = read(path, start=start, duration=0.1)
        assert len(segment) == RATE // 10
        assert strongest_frequency(segment) == pytest.approx(200 + 80 * (start + 0.05), abs=7)


@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("webm", "libopus"), ("wav", "g722")])
def test_cut_and_damaged_containers(tmp_path, container, codec):
    data = encoded(container, codec, seconds=1)
    with pytest.raises(DataError, match="truncated"):
        probe_audio(str(save(tmp_path / "cut", data[: len(data) // 2])))
    fuzz(lambda path: read(path, duration=probe_audio(str(path)).duration), save(tmp_path / "a", data), count=40)


@pytest.mark.parametrize("format", ["OGG", "MP3", "FLAC", "WAV", "AIFF", "AU", "NIST", "mp4", "webm"])
def test_joined_files_are_refused(tmp_path, format):
    if format.islower():
        data = encoded(format, "aac" if format == "mp4" else "libopus")
    else:
        soundfile.write(tmp_path / "a", chirp(1), RATE, format=format)
        data = (tmp_path / "a").read_bytes()
    between = b"ID3\3\0\0\0\0\0\4abcd" if format == "MP3" else b""
    with pytest.raises(DataError, match="several audio files joined"):
        probe_audio(str(save(tmp_path / "joined", data + between + data)))


@pytest.mark.parametrize(("name", "format", "subtype"), [("a.wav", "WAV", "GSM610"), ("a.ulaw", "RAW", "ULAW")])
def test_telephone_recordings_are_read_in_segments(tmp_path, name, format, subtype):
    soundfile.write(tmp_path / name, chirp(2, 8000), 8000, subtype, format=format)
    assert probe_audio(str(tmp_path / name)) == (2, 8000, 1)
    np.testing.assert_array_equal(read(tmp_path / name, 8000, start=1.5), read(tmp_path / name, 8000)[12000:])


def test_headers_and_ends_that_recorders_leave_unfinished(tmp_path):
    for suffix in "wav", "ogg", "flac":
        write_audio(tmp_path / f"a.{suffix}", np.random.default_rng(0).normal(0, 0.1, 5 * RATE), RATE)
    wav, ogg, flac = ((tmp_path / f"a.{suffix}").read_bytes() for suffix in ("wav", "ogg", "flac"))
    for size in 0, len(wav):
        assert probe_audio(str(save(tmp_path / "b.wav", wav[:40] + size.to_bytes(4, "little") + wav[44:])))[0] == 5
    assert probe_audio(str(save(tmp_path / "b.flac", b"ID3\3\0\0\0\0\1\0" + bytes(128) + flac)))[0] == 5
    unmarked = save(tmp_path / "b.ogg", ogg[: ogg.rindex(b"OggS")])
    assert probe_audio(str(unmarked)).duration == len(read(unmarked)) / RATE > 1


def test_channels_in_opposite_phase_do_not_cancel(tmp_path, caplog):
    write_audio(tmp_path / "a.wav", np.stack([chirp(1), -0.8 * chirp(1)], axis=1), RATE)
    check_samples(str(tmp_path / "a.wav"))
    assert "cancel each other" in caplog.text
    np.testing.assert_allclose(read(tmp_path / "a.wav"), chirp(1), atol=1e-4)


@pytest.mark.parametrize("suffix", ["flac", "ogg"])
def test_damage_in_the_middle_is_found(tmp_path, suffix):
    write_audio(tmp_path / f"a.{suffix}", np.random.default_rng(0).normal(0, 0.1, 10 * RATE), RATE)
    data = bytearray((tmp_path / f"a.{suffix}").read_bytes())
    data[len(data) // 2 : len(data) // 2 + 50] = bytes(50)
    with pytest.raises(DataError, match="damaged"):
        check_samples(str(save(tmp_path / "damaged", bytes(data))))


@pytest.mark.parametrize("suffix", ["mp3", "flac"])
def test_whatever_passes_the_checks_can_be_read(tmp_path, suffix):
    def read_if_passed(path):
        duration = probe_audio(str(path)).duration
        check_samples(str(path))
        try:
            read(path, duration=duration)
        except DataError as error:
            pytest.fail(str(error))

    soundfile.write(tmp_path / f"a.{suffix}", chirp(1), RATE)
    fuzz(read_if_passed, tmp_path / f"a.{suffix}", count=60)


def test_samples_that_are_no_numbers_are_found(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0, np.nan], RATE, "FLOAT")
    with pytest.raises(DataError, match="NaN"):
        check_samples(str(tmp_path / "a.wav"))


def test_a_playlist_is_not_followed(tmp_path):
    write_audio(tmp_path / "a.wav", chirp(1), RATE)
    with pytest.raises(DataError, match="no audio"):
        probe_audio(str(save(tmp_path / "list.m4a", "ffconcat version 1.0\nfile a.wav\n")))


def test_without_the_extra_the_message_has_its_command(tmp_path, monkeypatch):
    path = save(tmp_path / "a.m4a", encoded("mp4", "aac"))
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.setattr(audio, "is_installed", lambda extra: False)
    with pytest.raises(MeropeError, match='Reading .+ needs the extra "audio".*pip install') as raised:
        probe_audio(str(path))
    assert not isinstance(raised.value, DataError)  # or drop_faulty would leave sound files out
    with pytest.raises(DataError, match="truncated or damaged.*pip install"):
        probe_audio(str(save(tmp_path / "a.wav", "RIFF")))


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.mp3", "a.gsm", "a.m4a"])
def test_a_stream_has_the_samples_of_a_whole_read(tmp_path, monkeypatch, capfd, name):
    monkeypatch.setattr(audio, "_BLOCK_SECONDS", 1)
    file = tmp_path / name
    if name == "a.m4a":
        file.write_bytes(encoded("mp4", "aac", seconds=4))
    elif name == "a.gsm":
        soundfile.write(file, chirp(4), 8000, format="WAV", subtype="GSM610")
    else:
        write_audio(file, np.stack([chirp(4), chirp(4) / 2], axis=1), RATE)
    for stretch, rate in [({}, 11025), ({"start": 1.3, "duration": 2.4}, RATE)]:
        utterance = Utterance(tag="a", audio=str(file), **stretch)
        blocks = list(stream_audio(utterance, rate))
        assert stretch or not capfd.readouterr().err  # libmpg123 complains of seeks
        assert len(blocks) > 2 and np.allclose(np.concatenate(blocks), read_audio(utterance, rate), atol=1e-4)
    with pytest.raises(DataError, match="before the utterance 'a' does"):
        list(stream_audio(Utterance(tag="a", audio=str(file), start=3, duration=9), RATE))
