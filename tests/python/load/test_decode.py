"""The pixels that Decode gives, against Pillow and torchvision."""

import csv
import io
import struct
import zlib
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import shardsmith as ss
from hypothesis import given
from hypothesis import strategies as st
from pictures import apart, dataset_of, decoded, on_white, places, saved, scene, upright
from PIL import Image

FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}
CODINGS = [
    {"format": "PNG"},
    {"format": "WEBP"},
    {"format": "WEBP", "lossless": True},
    *({"format": "JPEG", "subsampling": s, "progressive": p} for s in (0, 1, 2) for p in (0, 1)),
    {"format": "JPEG", "restart_marker_rows": 1},
]
sides = st.integers(1, 150)


def centre_crop(image, side, resize, filter=Image.BILINEAR):
    width, height = (resize * extent // min(image.size) for extent in image.size)
    left, top = round((width - side) / 2), round((height - side) / 2)
    return image.resize((width, height), filter).crop((left, top, left + side, top + side))


def box_in(mask, width):
    """The crop that gave this view of `places`, if it was not made smaller."""
    rows, columns = np.divmod(mask, width)
    box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    return tuple(map(int, box)), bool(columns[0, 0] > columns[0, -1])


def public_pictures(public_data):
    with (public_data / "images/expected.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            data = (public_data / "images" / row["path"]).read_bytes()
            try:
                yield row["path"], data, on_white(upright(data))
            except OSError:
                continue


def test_public_files_have_pillows_colours(public_data):
    count = 0
    for path, file, expected in public_pictures(public_data):
        assert apart(decoded([file])["image"][0], expected).max() <= 1, path
        count += 1
    assert count > 110


def test_scaled_decoding_of_public_photographs_is_near_pillows(public_data):
    count = 0
    for path, file, image in public_pictures(public_data):
        if path.endswith(".jpg") and min(image.size) >= 336:
            off = apart(decoded([file], 112)["image"][0], centre_crop(image, 112, 112))
            assert off.mean() < 1, path
            assert np.quantile(off, 0.99) <= 5, path
            count += 1
    assert count > 0


@given(sides, sides, sides, sides, st.sampled_from(list(FILTERS)), st.integers(1, 8))
def test_any_resize_is_pillows(width, height, new_width, new_height, filter, orientation):
    # In middle tones, so that the cubic's overshoot is not clipped between the two passes.
    file = saved(scene((width, height)).point(lambda v: 64 + v // 2), orientation=orientation)
    batch = decoded([file], (new_height, new_width), crop=None, interpolation=filter)
    expected = upright(file).resize((new_width, new_height), FILTERS[filter])
    assert apart(batch["image"][0], expected).max() <= (1 if filter == "bilinear" else 2)


@given(sides, sides, st.integers(1, 60), st.integers(0, 30), st.integers(1, 8))
def test_a_centre_crop_follows_a_resize_of_the_shorter_side(width, height, side, more, orientation):
    file = saved(scene((width, height)), orientation=orientation)
    expected = centre_crop(upright(file), side, side + more)
    assert apart(decoded([file], side, resize=side + more)["image"][0], expected).max() <= 1


@pytest.mark.parametrize("coding", CODINGS, ids=str)
@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_decoding_only_a_crop_gives_what_a_whole_decode_does(coding, orientation):
    noise = np.random.default_rng(0).integers(0, 256, (83, 117, 3), np.uint8)
    file = saved(Image.fromarray(noise), orientation=orientation, **coding)
    image = upright(file)
    mask = {"mask": [saved(places(image.size))] * 25}
    with pytest.warns() if orientation == 2 else nullcontext():
        batch = decoded([file] * 25, 120, mask, crop="random_resized", flip=True)
    flips = 0
    for planes, where in zip(batch["image"], batch["mask"], strict=True):
        box, is_flipped = box_in(where, image.width)
        expected = image.crop(box).resize((120, 120), Image.BILINEAR)
        assert apart(planes[..., ::-1] if is_flipped else planes, expected).max() <= 1
        flips += is_flipped
    assert 4 < flips < 21


@given(sides, sides, st.sampled_from(["L", "RGB", "CMYK"]), st.integers(1, 100), st.data())
def test_any_sequential_jpeg_gives_exactly_libjpegs_pixels(width, height, mode, quality, data):
    options = {
        "subsampling": data.draw(st.integers(0, 2)),
        "optimize": data.draw(st.booleans()),
        "restart_marker_blocks": data.draw(st.integers(0, 5)),
    }
    noise = np.random.default_rng(quality).integers(0, 2, (height, width, 3), np.uint8) * 255
    image = Image.blend(scene((width, height)), Image.fromarray(noise), data.draw(st.floats(0, 1)))
    with mock.patch("PIL.ImageFile.MAXBLOCK", 1 << 20):
        file = saved(image.convert(mode), "JPEG", quality=quality, **options)
    side = data.draw(st.integers(1, min(width, height)))
    expected = centre_crop(upright(file).convert("RGB"), side, min(width, height))
    planes = decoded([file], side, resize=min(width, height))["image"][0]
    assert apart(planes, expected).max() == 0


@pytest.mark.parametrize("side", [80, 40, 20])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_a_reduced_decode_keeps_its_place(side, subsampling):
    file = saved(scene((403, 301)), "JPEG", 8, subsampling=subsampling, quality=95)
    off = apart(
        decoded([file], side, resize=side + 9)["image"][0],
        centre_crop(upright(file), side, side + 9),
    )
    assert off.mean() < 1.5


@pytest.mark.parametrize("size", [(100, 75), (120, 12)])
def test_random_resized_crops_are_spread_as_torchvisions(size):
    transforms = pytest.importorskip("torchvision.transforms")
    import torch

    torch.manual_seed(0)
    image, count = scene(size), 1500
    masks = {"mask": [saved(places(size))] * count}
    batch = decoded([saved(image)] * count, size[::-1], masks, crop="random_resized")
    ours = np.array([box_in(mask, size[0])[0] for mask in batch["mask"]])
    ours[:, 2:] -= ours[:, :2]
    draw = transforms.RandomResizedCrop.get_params
    theirs = np.array([draw(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(count)])[
        :, [1, 0, 3, 2]
    ]
    for own, expected in zip(ours.T, theirs.T, strict=True):
        shares = [(values[:, None] <= np.arange(121)).mean(0) for values in (own, expected)]
        assert np.abs(shares[0] - shares[1]).max() < 0.07


def test_a_random_crop_reaches_every_place_and_no_other():
    masks = {"mask": [saved(places((12, 10)))] * 400}
    batch = decoded([saved(scene((12, 10)))] * 400, 8, masks, crop="random", resize=10)
    boxes = {box_in(mask, 12)[0] for mask in batch["mask"]}
    assert boxes == {(x, y, x + 8, y + 8) for x in range(5) for y in range(3)}


@pytest.mark.parametrize(
    ("mode", "format"),
    [(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGBA", "I;16")]
    + [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "WEBP"), ("P", "GIF"), ("RGB", "BMP")]
    + [("CMYK", "TIFF"), ("I;16", "TIFF"), ("RGB", "PPM")],
)
def test_every_mode_gives_its_colours(mode, format):
    image = places((200, 300)) if mode == "I;16" else scene().convert(mode)
    if "A" in mode:
        image.putalpha(scene(seed=1).convert("L"))
    file = saved(image, format)
    assert apart(decoded([file])["image"][0], on_white(upright(file))).max() <= 1


def test_an_animation_gives_its_first_frame():
    for format in ("WEBP", "PNG", "GIF"):
        file = saved(scene(), format, save_all=True, append_images=[scene(seed=1)])
        assert apart(decoded([file])["image"][0], on_white(upright(file))).max() == 0


def test_an_interlaced_png_decodes():
    # In a picture of two by one, the first pass has the left pixel and the sixth the right.
    header = struct.pack(">IIBBBBB", 2, 1, 8, 2, 0, 0, 1)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"\0\1\2\3\0\4\5\6"), b"IEND"]
    file = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    assert apart(decoded([file])["image"][0], Image.open(io.BytesIO(file))).max() == 0


def test_the_colour_of_transparent_pixels_does_not_leak():
    pixels = np.zeros((8, 8, 4), np.uint8)
    pixels[:, ::2] = (255, 0, 0, 0)
    pixels[:, 1::2] = (0, 0, 255, 255)
    red, green, blue = decoded([saved(Image.fromarray(pixels))], 2)["image"][0]
    assert (red == green).all()
    assert (blue == 255).all()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), (np.float16, 2e-3)])
def test_floats_are_normalized_as_by_torchvision(dtype, tolerance):
    file, mean, std = saved(scene((37, 23))), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    values = np.asarray(upright(file)) / 255
    for options, expected in [({}, values), ({"mean": mean, "std": std}, (values - mean) / std)]:
        [planes] = decoded([file], dtype=dtype, **options)["image"]
        assert planes.dtype == dtype
        assert np.abs(planes.transpose(1, 2, 0) - expected).max() < tolerance


@pytest.mark.parametrize("mode", ["1", "L", "P", "P4", "I;16", "RGB", "RGBA"])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_a_mask_keeps_its_values(mode, format):
    source = scene((61, 47))
    mask = {"I;16": places((61, 47)), "P4": source.quantize(4)}.get(mode) or source.convert(mode)
    batch = decoded([saved(source)], (29, 83), {"mask": [saved(mask, format)]}, crop=None)
    # Through 32 bits, for which Pillow's resize takes the pixel under each centre.
    where = np.asarray(places((61, 47)).convert("I").resize((83, 29), Image.NEAREST))
    expected = np.asarray(mask).reshape(61 * 47, -1)[where].transpose(2, 0, 1)
    assert batch["mask"].dtype == np.int64
    assert np.array_equal(batch["mask"][0], expected.squeeze())


@pytest.mark.parametrize("drawn_on", ["stored", "upright", "tagged", "half"])
def test_a_mask_lines_up_with_a_turned_image(drawn_on):
    grey = scene((32, 20)).convert("L").resize((64, 40), Image.NEAREST)
    file = saved(grey, orientation=6)
    mask = {
        "stored": saved(grey),
        "upright": saved(upright(file)),
        "tagged": file,
        "half": saved(grey.resize((32, 20), Image.NEAREST)),
    }[drawn_on]
    batch = decoded([file] * 9, 30, {"seg.png": [mask] * 9}, crop="random", resize=40, flip=True)
    assert np.array_equal(batch["seg.png"], batch["image"][:, 0])


def test_a_mask_that_may_not_or_cannot_line_up_is_reported():
    file = saved(scene(), orientation=3)
    loader = ss.Loader(dataset_of([file], mask=[saved(scene())]), decode=ss.Decode(8))
    with pytest.warns(UserWarning, match="not their 'mask', which are taken to be") as caught:
        list(loader)
    assert caught[0].filename == __file__
    with pytest.raises(ss.DataError, match="'mask' .* 64 wide and 64 high, but 'image' is 96 and"):
        decoded([file], 8, {"mask": [saved(scene((64, 64)))]})


def test_named_columns_share_one_geometry_and_others_stay_bytes():
    files = [saved(scene(seed=i)) for i in range(6)]
    dataset = dataset_of(files, depth=files, mask=files)
    decode = ss.Decode(20, crop="random_resized", flip=True, columns=["image", "depth"], masks=[])
    [batch] = ss.Loader(dataset, 6, shuffle=False, decode=decode)
    assert np.array_equal(batch["image"], batch["depth"])
    assert batch["mask"].tolist() == files
