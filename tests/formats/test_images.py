import os
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin, TiffImagePlugin

from posearena.errors import InputError
from posearena.formats import read_annotations
from posearena.formats.images import (
    count_pages,
    list_images,
    read_image,
    read_reduced,
    write_image,
)
from posearena.formats.listed import listed_size, read_listed_image
from posearena.formats.records import listed_images
from posearena.formats.video import read_frames
from tests.formats.coco_files import HEIGHT, WIDTH, random_truth, save

# Blocks of colour, which survive JPEG.
RGB = np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8).repeat(16, 0).repeat(16, 1)
GREY = RGB[..., :1].repeat(3, axis=2)
ORIENTATION = 0x0112


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.jpg", Image.fromarray(GREY[..., 0]), GREY),
        ("grey16.png", Image.fromarray(GREY[..., 0].astype(np.uint16) * 257), GREY),
        ("grey16.tif", Image.fromarray(GREY[..., 0].astype(">u2") * 257), GREY),
        ("grey_alpha.png", Image.fromarray(GREY).convert("LA"), GREY),
        ("cmyk.jpg", Image.fromarray(RGB).convert("CMYK"), RGB),
        ("alpha.png", Image.fromarray(RGB).convert("RGBA"), RGB),
        ("palette.png", Image.fromarray(RGB).quantize(), RGB),
    ],
)
def test_every_pixel_format_becomes_8_bit_rgb(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    read = read_image(tmp_path / name)
    assert (read.dtype, read.shape, read.flags.writeable) == (np.uint8, RGB.shape, True)
    assert np.abs(read.astype(int) - expected).max() <= 2


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
def test_16_bit_colour(tmp_path, name):
    cv2.imwrite(tmp_path / name, RGB[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / name), RGB)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_opencv(tmp_path, orientation):
    exif, path = Image.Exif(), tmp_path / "phone.jpg"
    exif[ORIENTATION] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    read = read_image(path)
    assert read.shape[:2] == ((48, 32) if orientation > 4 else (32, 48))
    assert np.abs(read.astype(int) - cv2.imread(path, cv2.IMREAD_COLOR_RGB)).max() <= 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillow(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"phone{suffix}"
    exif[ORIENTATION] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with path.open("rb") as file:
        assert np.array_equal(read_image(path), ImageOps.exif_transpose(Image.open(file)))
    unsized = SimpleNamespace(images=listed_images([path.name]), path=lambda _: path)
    assert tuple(listed_size(unsized, 0)) == read_image(path).shape[1::-1]


@pytest.mark.parametrize(
    ("name", "width", "side", "factor"),
    [("a.jpg", 48, 6, 8), ("a.jpg", 48, 13, 2), ("a.jpg", 48, 25, 1), ("a.jpg", 44, 1, 4),
     ("a.jpg", 47, 1, 1), ("a.png", 48, 1, 1)],
)  # fmt: skip
def test_a_reduced_picture_is_the_mean_of_the_full_ones_pixels(tmp_path, name, width, side, factor):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    Image.fromarray(RGB[:, :width]).save(tmp_path / name, exif=exif, subsampling=0)
    reduced, full = read_reduced(tmp_path / name, side), read_image(tmp_path / name)
    means = full.reshape(width // factor, factor, -1, factor, 3).mean(axis=(1, 3))
    assert reduced.factor == factor and np.abs(reduced.pixels - means).max() <= 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
def test_a_written_picture_reads_back_and_a_truncated_one_is_refused(tmp_path, suffix):
    path = tmp_path / "new" / f"picture{suffix}"
    write_image(path, RGB)
    assert np.abs(cv2.imread(path, cv2.IMREAD_COLOR_RGB).astype(int) - RGB).mean() < 6
    assert list(path.parent.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match=path.name):
        read_image(path)


def test_what_is_no_picture_is_refused(tmp_path):
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    Image.fromarray(GREY[..., 0].astype(np.float32)).save(tmp_path / "depth.tif")
    causes = {"page.jpg": "not a picture", "gone.jpg": "no such image", "depth.tif": "32-bit"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_an_enormous_picture_is_refused_by_its_header(tmp_path, side):
    path = tmp_path / "vast.png"
    write_image(path, RGB)
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match="limited to 80,000,000 pixels"):
        read_image(path)


def test_a_picture_of_another_size_than_annotated_is_named(tmp_path):
    truth = read_annotations(save(tmp_path / "truth.json", random_truth()))
    for row, shape in enumerate([(HEIGHT, WIDTH), (WIDTH, HEIGHT), (36, 48)]):
        write_image(truth.path(row), np.zeros((*shape, 3), np.uint8))
    assert read_listed_image(truth, 0).shape == (HEIGHT, WIDTH, 3)
    with pytest.raises(InputError, match=f"{truth.path(1).name} is 360x480 .* 480x360.*EXIF"):
        read_listed_image(truth, 1)
    with pytest.raises(InputError, match=f"{truth.path(2).name} is 48x36 .*resized"):
        read_listed_image(truth, 2)


def test_pictures_are_listed_in_natural_order(tmp_path):
    pictures = ["9.png", "frame2.JPG", "Frame10.jpg", "frame10b.jpeg"]
    for name in [*pictures, "._frame2.jpg", "notes.txt"]:
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == pictures


def camera(depth, shape=(32, 48)):
    return np.random.default_rng(depth).integers(0, 2**depth, shape, np.uint16)


def scaled(samples, depth):
    return np.broadcast_to(np.atleast_3d(samples >> depth - 8), (*samples.shape[:2], 3))


def write_tiff(path, strips, shape, bits=16, order="<", tags=(), text=b""):
    """One directory, then its strips, as Pillow cannot write them. `shape` is (H, W, samples)."""
    height, width, samples = shape
    lengths = [len(strip) for strip in strips[: samples if (284, 2) in tags else 1]]
    offsets = np.cumsum([1024, *lengths[:-1]])
    short = {256: width, 257: height, 258: bits, 262: 1 + (samples > 1), 277: samples, **dict(tags)}
    values = {tag: (3, np.array([value], f"{order}u2")) for tag, value in short.items()}
    values[270] = 2, np.frombuffer(text + b"\0", np.uint8)
    values |= {273: (4, offsets.astype(f"{order}u4")), 279: (4, np.array(lengths, f"{order}u4"))}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(values))
    extra = b""
    for tag, (kind, array) in sorted(values.items()):
        value = array.tobytes()
        if len(value) > 4:
            value, extra = struct.pack(f"{order}I", 512 + len(extra)), extra + value
        head += struct.pack(f"{order}HHI4s", tag, kind, len(array), value)
    path.write_bytes(head.ljust(512, b"\0") + extra.ljust(512, b"\0") + b"".join(strips))
    return path


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("shape", [(32, 48), (32, 48, 3)])
@pytest.mark.parametrize("depth", [8, 10, 12, 14, 16])
def test_16_bit_files_are_scaled_by_the_depth_in_use(tmp_path, depth, shape, name):
    samples = camera(depth, shape)
    samples[::8, 5] = 65535  # Hot pixels.
    cv2.imwrite(tmp_path / name, np.atleast_3d(samples)[..., ::-1])
    assert np.array_equal(read_image(tmp_path / name), scaled(samples, depth).clip(max=255))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("colours", "planar"), [(1, 1), (3, 1), (3, 2)])
@pytest.mark.parametrize(("tags", "depth"), [([], 10), ([(281, 4095)], 12)])
def test_tiff_layouts_and_stated_maxima(tmp_path, order, colours, planar, tags, depth):
    samples = camera(10, (32, 48, colours)).astype(f"{order}u2")
    strips = [part.tobytes() for part in (samples.transpose(2, 0, 1) if planar > 1 else [samples])]
    path = write_tiff(tmp_path / "a.tif", strips, samples.shape, 16, order, [*tags, (284, planar)])
    assert np.array_equal(read_image(path), scaled(samples, depth))


def test_a_tiff_of_packed_12_bit_samples(tmp_path):
    samples = camera(10)
    bits = np.unpackbits(samples.astype(">u2").reshape(-1, 1).view(np.uint8), axis=1)[:, 4:]
    path = write_tiff(tmp_path / "a.tif", [np.packbits(bits).tobytes()], (32, 48, 1), bits=12)
    assert np.array_equal(read_image(path), scaled(samples, 12))


@pytest.mark.parametrize("shift", [0, 4])
def test_a_dark_png_keeps_its_stated_depth_whether_or_not_it_was_scaled_up(tmp_path, shift):
    (info := PngImagePlugin.PngInfo()).add(b"sBIT", bytes([12]))
    Image.fromarray(camera(10) << shift).save(tmp_path / "a.png", pnginfo=info)
    assert np.array_equal(read_image(tmp_path / "a.png"), scaled(camera(10), 12))


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.tif", {"big_tiff": True}),
     ("a.png", {}), ("a.webp", {"lossless": True})],
)  # fmt: skip
def test_each_page_is_read_and_a_stack_is_no_single_picture(tmp_path, name, options):
    path, pages = tmp_path / name, [np.roll(RGB, 5 * page, 1) for page in range(4)]
    first, *rest = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=rest, **options)
    assert count_pages(path) == 4
    assert np.array_equal([read_reduced(path, page=page).pixels for page in range(4)], pages)
    assert np.array_equal([frame.image for frame in read_frames(path)], pages)
    with pytest.raises(InputError, match=f"{name} has 4 pages, and a label cannot say which"):
        read_image(path)
    with pytest.raises(InputError, match="no page 4"):
        read_reduced(path, page=4)


@pytest.mark.parametrize("thumbnail_first", [False, True])
def test_a_thumbnail_is_no_page(tmp_path, thumbnail_first):
    parts = [(RGB, {}), (RGB[::4, ::4], {254: 1})]
    with TiffImagePlugin.AppendingTiffWriter(path := tmp_path / "a.tif", new=True) as file:
        for pixels, tags in parts[:: -1 if thumbnail_first else 1]:
            Image.fromarray(pixels).save(file, "TIFF", tiffinfo=tags)
            file.newFrame()
    assert count_pages(path) == 1 and np.array_equal(read_image(path), RGB)


def test_an_imagej_stack_with_one_directory_shares_one_scale(tmp_path):
    pages = camera(12, (40, 32, 48)).astype(">u2")
    pages[:20] >>= 3
    strips, text = [page.tobytes() for page in pages], b"ImageJ=1.54\nimages=40\n"
    path = write_tiff(tmp_path / "a.tif", strips, (32, 48, 1), order=">", text=text)
    expected = [scaled(page, 12) for page in pages]
    assert np.array_equal([frame.image for frame in read_frames(path)], expected)
    assert np.array_equal(read_reduced(path, page=3).pixels, expected[3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.png", {}), ("a.webp", {}), ("a.tif", {}),
     ("a.tif", {"compression": "tiff_lzw"}), ("a.tif", {"compression": "jpeg"})],
)  # fmt: skip
def test_a_picture_cut_anywhere_is_refused_in_silence(tmp_path, capfd, name, options):
    Image.fromarray(camera(8, (32, 48, 3)).astype(np.uint8)).save(tmp_path / name, **options)
    content = (tmp_path / name).read_bytes()
    for length in range(0, len(content) - 24, 23):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(InputError, match=name):
            read_image(tmp_path / name)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("ending", [bytes(5000), b"\xff\xd9"])
def test_a_cut_jpeg_is_refused_whatever_was_put_after_it(tmp_path, ending):
    write_image(path := tmp_path / "a.jpg", camera(8, (64, 64, 3)).astype(np.uint8))
    path.write_bytes(path.read_bytes()[:1500] + ending)
    with pytest.raises(InputError, match="cut short"):
        read_image(path)
    write_image(path, np.full((64, 64, 3), 128, np.uint8))
    assert (read_image(path) == 128).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_a_name_need_not_be_utf_8(tmp_path, suffix):
    write_image(path := tmp_path / os.fsdecode(b"caf\xe9" + suffix.encode()), GREY)
    assert np.abs(read_image(path).astype(int) - GREY).mean() < 3
