import gc
import io
import os
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate, resample_poly

from emotune.audio.convert import Converter
from emotune.audio.decode import decode, decode_blocks, probe
from emotune.records.clips import Clip, Waveform
from emotune.records.errors import AudioError
from tests.audio.recordings import encode, tone


@pytest.fixture(scope="module")
def speech(examples):
    return decode(Clip(str(examples / "call.opus"), end=14))


@pytest.fixture
def wav(tmp_path):
    def write(samples, rate=16000, subtype="FLOAT"):
        soundfile.write(tmp_path / "a.wav", samples, rate, subtype)
        return Clip(str(tmp_path / "a.wav"))

    return write


def from_array(samples, rate=16000, **fields):
    return decode(Clip("array", waveform=Waveform(samples, rate), **fields))


def likeness(found, truth):
    """The correlation at the best lag, since some containers keep the encoder's delay."""
    return correlate(found, truth).max() / np.linalg.norm(found) / np.linalg.norm(truth)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"])
def test_pcm_equals_what_libsndfile_reads(tmp_path, container, subtype):
    subtype = subtype if soundfile.check_format(container, subtype) else "PCM_S8"
    soundfile.write(tmp_path / "a", tone(0.2), 16000, subtype, format=container)
    assert np.array_equal(decode(Clip(str(tmp_path / "a"))), soundfile.read(tmp_path / "a", dtype="float32")[0])


def test_64_bit_integers(tmp_path):
    path = encode(tmp_path / "a.wav", tone(0.2), 16000, "pcm_s64le")
    np.testing.assert_allclose(decode(Clip(path)), tone(0.2), atol=1e-7)


@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "exact"),
    [
        ("wav", "pcm_s16le", 44100, True),
        ("flac", "flac", 22050, True),
        ("mp3", "libmp3lame", 44100, True),
        ("mp3", "libmp3lame", 16000, True),
        ("ogg", None, 32000, True),
        ("m4a", "aac", 16000, False),
        ("aac", "aac", 16000, False),
        ("opus", "libopus", 16000, False),
        ("webm", "libopus", 16000, False),
        ("mkv", "aac", 22050, False),
        ("mp4", "aac", 16000, False),
        ("avi", "pcm_s16le", 48000, True),
    ],
)
def test_formats_hold_the_speech_and_spans_are_slices(tmp_path, speech, caplog, suffix, codec, rate, exact):
    path, samples = str(tmp_path / f"a.{suffix}"), resample_poly(speech, rate, 16000)
    if codec:
        encode(path, samples, rate, codec, video=suffix in ("mkv", "mp4", "avi"))
    else:
        soundfile.write(path, samples, rate)
    whole = decode(Clip(path))
    assert likeness(whole, speech) > 0.95
    assert whole.size / 16000 == pytest.approx(14, abs=0.15)
    assert probe(Clip(path)).seconds == pytest.approx(14, rel=0.1)
    assert np.array_equal(decode(Clip("upload"), Path(path).read_bytes()), whole)
    for start, end in [(1.25, 3), (6.005, 7), (8.7, 10.1), (12.5, 20)]:
        span, truth = decode(Clip(path, start=start, end=end)), whole[round(start * 16000) : round(end * 16000)]
        # AAC and Opus fill some bands with noise from a generator whose state a jump does not restore.
        assert np.array_equal(span, truth) if exact else np.linalg.norm(span - truth) < 0.1 * np.linalg.norm(truth)
    with pytest.raises(AudioError, match="start"):
        decode(Clip(path, start=3000))
    assert not caplog.records


def test_amr_written_by_sox(examples):
    found = decode(Clip(str(Path(__file__).parent / "data" / "example-001.amr")))
    assert likeness(found, decode(Clip(str(examples / "clips" / "001.opus")))) > 0.7


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 44100, 44101, 48000, 96000, 192000])
def test_any_rate_gives_the_known_tone_and_the_same_samples_from_file_and_array(wav, rate):
    pcm = (tone(1.5, rate) * 32768).astype(np.int16)
    found = decode(wav(pcm, rate, "PCM_16"))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found[200:23800], tone(1.5)[200:23800], atol=1e-3)
    for samples in (pcm, pcm / 32768, (pcm / 32768).astype("f"), pcm.astype(np.int32) << 16, pcm.astype(">i2")):
        assert np.array_equal(from_array(samples, rate), found)


def test_sound_above_8_khz_does_not_fold_back():
    assert np.abs(from_array(tone(1, 48000, hz=11000), 48000)[200:-200]).max() < 1e-3


@given(st.sampled_from([8000, 16000, 22050, 44101]), st.integers(1, 3), st.lists(st.floats(0, 2.5), min_size=2))
def test_cuts_and_spans_never_change_a_sample(rate, channels, times):
    pcm = np.random.default_rng(0).normal(size=(channels, int(2.6 * rate)))
    whole, converter = from_array(pcm, rate), Converter("array", rate)
    parts = [converter.push(part) for part in np.split(pcm, sorted(int(time * rate) for time in times), axis=1)]
    assert np.array_equal(np.concatenate([*parts, converter.finish()]), whole)
    start, end = sorted(times[:2])
    assert np.array_equal(
        from_array(pcm.T, rate, start=start, end=end), whole[round(start * 16000) : round(end * 16000)]
    )


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("milliseconds", [0, 10, 30])
def test_very_short_clips_keep_their_length(wav, rate, milliseconds):
    assert decode(wav(tone(milliseconds / 1000, rate), rate, "PCM_16")).size == 16 * milliseconds


@pytest.mark.parametrize("samples", [np.zeros(800, "f"), 6 * tone(0.1), 32767 * tone(0.1)])
def test_zeros_and_samples_beyond_full_scale_are_kept(wav, samples):
    assert np.array_equal(decode(wav(samples)), samples)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_samples_that_are_not_sound_are_refused(wav, value):
    with pytest.raises(AudioError, match="NaN, infinite"):
        decode(wav(np.insert(tone(0.1), 99, value)))


@pytest.mark.parametrize(
    ("gains", "level"),
    [((1, 1), 1), ((1, 0), 0.5), ((0, 1), 0.5), ((1, -1), 1), ((0.5, -1), 0.75), ((0, 1, -1, 0), 0.5)],
)
def test_silent_and_opposed_channels_keep_the_speech(wav, speech, gains, level):
    np.testing.assert_allclose(decode(wav(np.outer(speech, gains))), level * speech, atol=1e-6)


@pytest.mark.parametrize(("name", "count"), [("a.wav", 2), ("a.flac", 8), ("a.wav", 40), ("a.ogg", 9)])
def test_one_channel_of_many(tmp_path, name, count):
    samples = np.stack([tone(0.3, hz=200 + 90 * index) for index in range(count)], axis=1)
    soundfile.write(path := str(tmp_path / name), samples, 16000)
    assert probe(Clip(path)) == (pytest.approx(0.3), 16000, count)
    assert likeness(decode(Clip(path, channel=count)), samples[:, -1]) > 0.99
    assert likeness(decode(Clip(path)), samples.mean(axis=1)) > 0.99
    for channel in (0, count + 1):
        with pytest.raises(AudioError, match=f"no channel {channel}, as the recording has {count}"):
            decode(Clip(path, channel=channel))


@pytest.mark.parametrize("name", ["A.WAV", "a.mp3", "a.m3u8", "no extension", "złość 愤怒 %03d.wav"])
def test_the_name_does_not_matter(tmp_path, wav, name):
    path = Path(wav(tone(0.1)).path).rename(tmp_path / f"x{name}")
    assert np.array_equal(decode(Clip(str(path))), tone(0.1))


@pytest.mark.parametrize("length", [0, 0xFFFF_FFFF, 0x7FFF_FFFF])
def test_a_wav_whose_header_has_no_length(wav, speech, caplog, length):
    clip = wav(speech, subtype="PCM_16")
    content = bytearray(Path(clip.path).read_bytes())
    content[4:8] = content[40:44] = struct.pack("<I", length)
    assert np.array_equal(decode(Clip("upload"), io.BytesIO(content)), decode(clip))
    assert np.array_equal(decode(Clip("upload", start=9), bytes(content)), decode(clip)[9 * 16000 :])
    assert probe(Clip("upload"), bytes(content)).seconds == pytest.approx(14)
    assert not caplog.records


@pytest.mark.parametrize(
    ("suffix", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame"), ("aiff", "pcm_s16be")]
)
def test_a_truncated_file_gives_what_it_holds_with_a_warning(tmp_path, speech, caplog, suffix, codec):
    path = encode(tmp_path / f"a.{suffix}", speech, 16000, codec)
    whole = decode(Clip(path))
    os.truncate(path, os.path.getsize(path) // 2)
    found = decode(Clip(path))
    assert 0.3 < found.size / whole.size < 0.7
    assert np.array_equal(found[:-1200], whole[: found.size - 1200])
    assert "cut short" in caplog.text


@pytest.mark.parametrize(
    ("suffix", "codec"), [("flac", "flac"), ("mp3", "libmp3lame"), ("m4a", "aac"), ("opus", "libopus")]
)
@pytest.mark.parametrize("share", [0.002, 0.2])
def test_damage_is_never_passed_over_in_silence(tmp_path, speech, caplog, suffix, codec, share):
    content = bytearray(Path(encode(tmp_path / f"a.{suffix}", speech, 16000, codec)).read_bytes())
    middle, size = len(content) // 2, max(int(share * len(content)), 400)
    content[middle : middle + size] = np.random.default_rng(0).bytes(size)
    try:
        decode(Clip("upload"), bytes(content))
    except AudioError as error:
        assert "damaged" in str(error)
    else:
        assert "damaged" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        " + bytes(4000),
        b"ffconcat version 1.0\nfile a.wav\n",
        b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.wav\n#EXT-X-ENDLIST\n",
        b"not audio",
        b"RIFF",
        b"",
    ],
)
@pytest.mark.parametrize("name", ["._a.wav", "list.m3u8", "b.mp3", "b.flac", "b.amr"])
def test_clutter_and_playlists_are_refused(tmp_path, wav, monkeypatch, content, name):
    wav(tone(1))
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes(content)
    with pytest.raises(AudioError, match=name):
        decode(Clip(name))


@pytest.mark.parametrize("path", ["missing.wav", "file:a.wav", "concat:a.wav|a.wav", "cat a.wav |", ".", "a\0.wav"])
def test_a_path_is_only_ever_a_local_file(tmp_path, wav, monkeypatch, path):
    wav(tone(1))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AudioError, match="no such file"):
        decode(Clip(path))


@given(
    st.sampled_from(["WAV", "FLAC", "OGG", "AIFF", "MP3"]), st.dictionaries(st.integers(0, 400), st.integers(0, 255))
)
def test_a_mangled_header_gives_samples_or_an_audio_error(container, changes):
    soundfile.write(file := io.BytesIO(), tone(0.3), 16000, format=container)
    content = bytearray(file.getvalue())
    for at, value in changes.items():
        content[at] = value
    try:
        assert np.isfinite(decode(Clip("upload"), bytes(content))).all()
    except AudioError as error:
        assert str(error).startswith("upload: ")


@pytest.mark.parametrize(
    ("samples", "rate", "fields", "message"),
    [
        (tone(1), 16, {}, "sample rate is 16"),
        (tone(1), 16000.5, {}, "whole number"),
        (np.zeros((2, 2, 9)), 16000, {}, "shape"),
        (np.array(["a"]), 16000, {}, "integers or floats"),
        (np.zeros((300, 900)), 16000, {}, "300 channels"),
        (tone(1), 16000, {"start": 0.5, "end": 0.2}, "start first"),
        (tone(1), 16000, {"start": -1}, "from 0"),
        (tone(1), 16000, {"start": np.nan}, "from 0"),
        (tone(1), 16000, {"start": 1.5}, "ends before"),
    ],
)
def test_bad_arguments_name_their_cause(samples, rate, fields, message):
    with pytest.raises(AudioError, match=message):
        from_array(samples, rate, **fields)


def test_too_long_a_clip_is_refused_before_memory_is_spent_and_a_span_of_it_is_not():
    days = np.broadcast_to(np.int16(0), 49 * 3600 * 16000)
    with pytest.raises(AudioError, match=r"limit of 60 minutes.*timeline"):
        from_array(days)
    with pytest.raises(AudioError, match="limit of 48 hours"):
        next(decode_blocks(Clip("array", waveform=Waveform(days, 16000))))
    assert from_array(days, start=100_000, end=100_002).size == 32000


def test_the_limit_holds_when_the_header_gives_no_length(tmp_path):
    content = bytearray(Path(encode(tmp_path / "a.flac", np.zeros(90 * 16000), 16000, "flac")).read_bytes())
    content[22:26] = bytes(4)
    assert probe(Clip("upload"), bytes(content)).seconds == 90
    with pytest.raises(AudioError, match="limit"):
        decode(Clip("upload"), bytes(content), max_seconds=60)


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s16le"), ("flac", "flac")])
def test_a_span_reads_only_its_part_of_the_file(tmp_path, suffix, codec):
    class Counting(io.BytesIO):
        count = 0

        def read(self, size=-1):
            self.count += len(data := super().read(size))
            return data

    noise = np.random.default_rng(0).uniform(-1, 1, 400 * 16000)
    file = Counting(Path(encode(tmp_path / f"a.{suffix}", noise, 16000, codec)).read_bytes())
    np.testing.assert_allclose(decode(Clip("a", start=350, end=351), file), noise[350 * 16000 :][:16000], atol=1e-4)
    assert file.count < len(file.getvalue()) / 8


@pytest.mark.parametrize("end", [None, 0.5])
def test_resampling_leaves_nothing_for_the_garbage_collector(examples, end):
    gc.collect()
    gc.disable()
    try:
        decode(Clip(str(examples / "call.opus"), end=end))
        assert not any(type(each) is av.filter.Graph for each in gc.get_objects())
    finally:
        gc.enable()


@pytest.mark.parametrize("end", [30, 3000, 1e12])
def test_an_end_far_past_the_recording_is_refused(wav, speech, end):
    with pytest.raises(AudioError, match=r"ends at 14\.00 s.*in seconds"):
        decode(wav(speech)._replace(start=0, end=end))


TAGS = [b"", b"LIST\x0e\0\0\0INFOISFT\2\0\0\0a\0", b"id3 \0\x08\0\0" + b"x" * 2048, b"TAG" + b"x" * 125]


@pytest.mark.parametrize("tag", TAGS, ids=range(len(TAGS)))
@pytest.mark.parametrize("stated", [0, 300_000])
@pytest.mark.parametrize(
    ("container", "subtype", "chunk", "shift", "layout"),
    [
        ("WAV", "PCM_16", b"data", 4, "<I"),
        ("WAV", "ULAW", b"data", 4, "<I"),
        ("WAVEX", "PCM_24", b"data", 4, "<I"),
        ("RF64", "PCM_16", b"ds64", 16, "<Q"),
    ],
)
def test_a_header_that_understates_the_length(speech, tag, stated, container, subtype, chunk, shift, layout):
    soundfile.write(file := io.BytesIO(), np.outer(speech, [1, 0.5]), 16000, subtype, format=container)
    whole, content = decode(Clip("a"), file.getvalue()), bytearray(file.getvalue() + tag)
    assert np.array_equal(decode(Clip("a"), bytes(content)), whole)
    struct.pack_into(layout, content, content.index(chunk) + shift, stated)
    assert np.array_equal(decode(Clip("a"), bytes(content), warn=pytest.fail), whole)
    assert np.array_equal(decode(Clip("a", start=12), bytes(content)), whole[12 * 16000 :])
    assert probe(Clip("a"), bytes(content)).seconds == 14


def test_an_aiff_that_understates_its_length(speech):
    soundfile.write(file := io.BytesIO(), speech, 16000, format="AIFF")
    content = bytearray(file.getvalue())
    struct.pack_into(">I", content, content.index(b"SSND") + 4, 32008)
    struct.pack_into(">I", content, content.index(b"COMM") + 10, 16000)
    assert np.array_equal(decode(Clip("a"), bytes(content)), decode(Clip("a"), file.getvalue()))


def test_padding_after_a_wav_is_no_sound_and_a_second_wav_is_refused(wav):
    content = Path(wav(tone(1)).path).read_bytes()
    assert np.array_equal(decode(Clip("a"), content + bytes(4000)), tone(1))
    with pytest.raises(AudioError, match="several WAV files"):
        decode(Clip("a"), content + content)


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"])
@pytest.mark.parametrize("end", [9, None])
def test_a_wrong_byte_rate_does_not_move_a_span(wav, speech, subtype, end):
    path = Path(wav(speech[::2], 8000, subtype).path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 28, 3 * struct.unpack_from("<I", content, 28)[0] // 2)
    path.write_bytes(content)
    truth = decode(Clip(str(path)))[7 * 16000 : end and end * 16000]
    for upload in (None, bytes(content)):
        np.testing.assert_allclose(decode(Clip(str(path), start=7, end=end), upload), truth, atol=2e-3)


@pytest.mark.parametrize(
    ("suffix", "codec", "rates", "widths"),
    [
        ("opus", "libopus", (16000, 16000), (1, 1)),
        ("mp3", "libmp3lame", (44100, 16000), (1, 1)),
        ("mp3", "libmp3lame", (16000, 48000), (1, 2)),
        ("mp3", "libmp3lame", (16000, 16000), (1, 1)),
        ("aac", "aac", (32000, 16000), (2, 1)),
        ("aac", "aac", (16000, 32000), (1, 1)),
    ],
)
def test_files_that_were_joined_are_read_whole(tmp_path, speech, suffix, codec, rates, widths):
    path, content = tmp_path / f"a.{suffix}", b""
    for part, rate, width in zip(np.split(speech, 2), rates, widths, strict=True):
        samples = np.outer(resample_poly(part, rate, 16000), np.ones(width)).squeeze()
        content += Path(encode(path, samples, rate, codec)).read_bytes()
    path.write_bytes(content)
    whole = decode(Clip(str(path)))
    assert whole.size / 16000 == pytest.approx(14, abs=0.3)
    assert probe(Clip(str(path))).seconds == pytest.approx(14, abs=0.3)
    assert likeness(whole[-7 * 16000 :], speech[7 * 16000 :]) > 0.9
    for upload in (None, content):
        span = decode(Clip(str(path), start=10, end=12), upload)
        assert likeness(span, whole[10 * 16000 : 12 * 16000]) > 0.95
        assert span.size == 32000


def test_the_pauses_of_an_amr_file_keep_their_length_and_are_all_but_silent():
    content = (Path(__file__).parent / "data" / "example-001.amr").read_bytes()
    pause = bytes([8 << 3 | 4]) + bytes(5) + bytes([15 << 3 | 4]) * 49
    plain, paused = (decode(Clip("a"), each, warn=pytest.fail) for each in (content, content + pause + content[6:]))
    assert paused.size == 2 * plain.size + 16000
    assert np.abs(paused[plain.size + 100 : plain.size + 15900]).max() < 1e-3


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "flac"), ("mov", "pcm_s16le"), ("ts", "aac")])
def test_times_are_the_videos(tmp_path, speech, suffix, codec):
    path = encode(tmp_path / f"a.{suffix}", speech, 16000, codec, "mpegts" if suffix == "ts" else None, True, delay=2)
    whole = decode(Clip(path), warn=pytest.fail)
    assert correlate(whole, speech).argmax() - speech.size + 1 == pytest.approx(32000, abs=20)
    assert probe(Clip(path)).seconds == pytest.approx(16, abs=0.15)
    for start in (1, 7, 11):
        span, truth = decode(Clip(path, start=start, end=start + 3)), whole[start * 16000 :][:48000]
        assert np.linalg.norm(span - truth) < 0.1 * np.linalg.norm(truth)


@pytest.mark.parametrize(
    ("suffix", "subtype", "rate"),
    [
        ("ulaw", "ULAW", 8000),
        ("ALAW", "ALAW", 8000),
        ("sln", "PCM_16", 8000),
        ("sln16", "PCM_16", 16000),
        ("sln44", "PCM_16", 44100),
        ("gsm", "GSM610", 8000),
    ],
)
def test_raw_telephone_audio_is_told_by_its_suffix(tmp_path, speech, wav, suffix, subtype, rate):
    path, samples = tmp_path / f"a.{suffix}", resample_poly(speech, rate, 16000)
    soundfile.write(path, samples, rate, subtype, "LITTLE" if subtype == "PCM_16" else None, "RAW")
    truth = from_array(soundfile.read(path, -1, samplerate=rate, channels=1, subtype=subtype, format="RAW")[0], rate)
    np.testing.assert_allclose(decode(Clip(str(path)), warn=pytest.fail), truth, atol=2e-3)
    span = decode(Clip(path.name, start=8, end=10), path.read_bytes())
    np.testing.assert_allclose(span, truth[8 * 16000 : 10 * 16000], atol=2e-3)
    assert np.array_equal(decode(Clip(path.name), Path(wav(speech).path).read_bytes()), speech)


def test_raw_g722(tmp_path, speech):
    path = encode(tmp_path / "a.g722", speech, 16000, "g722", "g722")
    assert likeness(decode(Clip(path, start=8, end=10)), speech[8 * 16000 : 10 * 16000]) > 0.95


def test_a_dc_offset_is_removed_and_a_slight_mean_is_kept(speech):
    np.testing.assert_allclose(from_array(0.01 * speech + 0.2)[:-160], 0.01 * speech[:-160], atol=1e-5)
    np.testing.assert_allclose(from_array(speech[:, None] + [2, -2]), speech, atol=1e-6)
    slight = speech + 0.02 * speech.std()
    assert np.array_equal(from_array(slight), slight)


def test_damage_goes_to_the_caller_or_else_to_the_log(wav, caplog):
    content, causes = Path(wav(tone(2), subtype="PCM_16").path).read_bytes()[:-32000], []
    decode(Clip("a: b"), content, warn=causes.append)
    assert (causes, caplog.messages) == (["the file is cut short. Using the audio up to 1.00 s."], [])
    decode(Clip("a: b"), content)
    assert caplog.record_tuples == [("emotune.audio.media", 30, f"a: b: {causes[0]}")]
