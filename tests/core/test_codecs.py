"""Image and video files, against OpenCV."""

import io

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from polysense.core.errors import InputError, PolysenseError
from polysense.core.image_codecs import decode_image, encode_image
from polysense.core.video import decode_video, write_mp4

RGB = cv2.blur(np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8), (5, 5))
DEEP = RGB.astype(np.uint16) * 251
FLAGS = {None: cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH, "RGB": cv2.IMREAD_COLOR, "L": cv2.IMREAD_GRAYSCALE}


def save_with_pillow(mode, image_format, orientation=1):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = io.BytesIO()
    Image.fromarray(RGB).convert(mode).save(file, image_format, exif=exif)
    return file.getvalue()


FILES = {
    **{f"{mode} png": save_with_pillow(mode, "png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    **{f"{mode} jpeg": save_with_pillow(mode, "jpeg") for mode in ("L", "RGB")},
    "sideways jpeg": save_with_pillow("RGB", "jpeg", orientation=6),
    "16-bit grey": cv2.imencode(".png", DEEP[..., 0].copy())[1].tobytes(),
    "16-bit colour": cv2.imencode(".png", DEEP)[1].tobytes(),
}


@pytest.mark.parametrize("name", FILES)
def test_images_decode_as_in_opencv(name):
    for mode, flags in FLAGS.items():
        ours = decode_image(FILES[name], name, mode)
        theirs = cv2.imdecode(np.frombuffer(FILES[name], np.uint8), flags)
        theirs = theirs[..., ::-1] if theirs.ndim == 3 else theirs
        assert ours.shape == theirs.shape and ours.dtype == theirs.dtype
        assert np.abs(ours.astype(int) - theirs).max() <= 1


@pytest.mark.parametrize("name", ["RGB png", "RGB jpeg", "16-bit colour"])
def test_a_truncated_image_is_refused(name):
    for length in (0, 30, len(FILES[name]) * 3 // 4):
        with pytest.raises(InputError, match="photo is not an image"):
            decode_image(FILES[name][:length], "photo")


@pytest.mark.parametrize("image_format", ["png", "jpeg"])
def test_images_encode_as_in_opencv(image_format):
    ours = np.frombuffer(encode_image(RGB, image_format), np.uint8)
    _, theirs = cv2.imencode(f".{image_format}", RGB[..., ::-1])
    assert np.array_equal(cv2.imdecode(ours, cv2.IMREAD_COLOR), cv2.imdecode(theirs, cv2.IMREAD_COLOR))


def assert_decodes_as_in_opencv(path):
    video = decode_video(path)
    capture = cv2.VideoCapture(str(path))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # which OpenCV 4.11 does not do by default
    assert video.rate == pytest.approx(capture.get(cv2.CAP_PROP_FPS))
    for frame, time in zip(video.frames, video.times, strict=True):
        assert np.abs(capture.read()[1][..., ::-1].astype(int) - frame).mean() < 1
        assert time == pytest.approx(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    assert not capture.read()[0]
    return video


@pytest.mark.parametrize("rate", [10, 12.5, 1 / 0.03, np.float32(29.97), 0.2, 500])
def test_a_written_video_keeps_its_length_and_rate(tmp_path, rate):
    frames = np.array([np.roll(RGB, 4 * i, 1)[:31, :47] for i in range(15)])
    write_mp4(tmp_path / "a.mp4", iter(frames), rate)
    video = assert_decodes_as_in_opencv(tmp_path / "a.mp4")
    assert video.frames.shape == (15, 32, 48, 3) and video.times == pytest.approx(np.arange(15) / rate)


def test_a_written_video_is_as_faithful_as_opencvs(tmp_path):
    frames = np.array([np.roll(RGB, 3 * i, 1) for i in range(15)])
    write_mp4(tmp_path / "ours.mp4", frames, 10)
    writer = cv2.VideoWriter(str(tmp_path / "theirs.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (48, 32))
    for frame in frames:
        writer.write(frame[..., ::-1].copy())
    writer.release()
    ours = decode_video(tmp_path / "ours.mp4").frames
    theirs = decode_video(tmp_path / "theirs.mp4").frames
    assert np.abs(ours.astype(int) - frames).mean() < 1.1 * np.abs(theirs.astype(int) - frames).mean()


def test_a_video_that_was_shot_sideways_is_turned_upright(tmp_path):
    path = tmp_path / "a.mp4"
    write_mp4(path, [RGB] * 3, 10)
    data = bytearray(path.read_bytes())
    matrix = data.rindex(b"tkhd") + 44  # the track header's display matrix, in ISO/IEC 14496-12
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    path.write_bytes(data)
    assert assert_decodes_as_in_opencv(path).frames.shape == (3, 48, 32, 3)


def test_what_cannot_be_a_video_is_refused(tmp_path):
    write_mp4(tmp_path / "none.mp4", [], 10)
    assert not (tmp_path / "none.mp4").exists()
    with pytest.raises(PolysenseError, match="cannot write the video"):
        write_mp4(tmp_path / "missing" / "a.mp4", [RGB], 10)
    with av.open(str(tmp_path / "sound.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        silence.sample_rate = 8000
        container.mux(stream.encode(silence))
    with pytest.raises(InputError, match="holds no video"):
        decode_video(tmp_path / "sound.mkv")
