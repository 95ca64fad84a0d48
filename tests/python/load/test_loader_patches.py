import collections

import numpy as np
import pytest
import shardsmith as ss
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def scans(pairs, folder="out", **options):
    rows = [{"id": str(i), "image": image, "mask": mask} for i, (image, mask) in enumerate(pairs)]
    ss.pack_arrays(rows, folder, array_column=["image", "mask"], no_sync=True, **options)
    return ss.open(folder)


def patch_of(array, origin, crop, value=0):
    lead = array.ndim - len(crop)
    part = array[(..., *(slice(at, at + n) for at, n in zip(origin, crop, strict=True)))]
    rest = [(0, n - have) for n, have in zip(crop, part.shape[lead:], strict=True)]
    return np.pad(part.astype("f8"), [(0, 0)] * lead + rest, constant_values=value)


def test_a_crop_goes_by_names_wherever_the_axes_lie():
    random = np.random.default_rng(0)
    image = xr.DataArray(random.random((9, 8, 2)), dims=["y", "x", "band"])
    mask = xr.DataArray(random.integers(9, size=(8, 9)), dims=["x", "y"])
    rows = scans([(image, mask)] * 6)
    [batch] = ss.Loader(rows, 6, crop={"x": 3, "y": 4})
    assert len(set(map(tuple, batch["crop_origin"]))) > 1
    for i, (x, y) in enumerate(batch["crop_origin"]):
        box = {"x": slice(x, x + 3), "y": slice(y, y + 4)}
        assert_array_equal(batch["image"][i], image[box])
        assert_array_equal(batch["mask"][i], mask[box])
    with pytest.raises(ss.DataError, match="row 0 of .*no array has an axis 'z'.*'y', 'x', 'band'"):
        list(ss.Loader(rows, crop={"z": 3}, shuffle=False))


def test_windows_are_cropped_alike_through_any_view_and_after_a_pack():
    random = np.random.default_rng(1)
    data = xr.Dataset(
        {
            "t2m": (("time", "lat", "lon"), random.random((9, 6, 7), "f4")),
            "land": (("lat", "lon"), random.random((6, 7)) > 0.5),
            "hour": ("time", np.arange(9)),
        }
    )
    rows = ss.windows(data, {"time": 3})
    ss.pack_table(rows, "out")
    copied = rows.map(lambda batch: {"t2m": batch["t2m"]})
    halves = ss.concat([rows.select(range(3)), copied.select(range(3, 7))])
    for view in (rows, copied, halves, ss.open("out"), ss.mix([rows], phases=[(7, [1])])):
        for crop in ({"lat": 2, "lon": 3}, (2, 3)):
            [batch] = ss.Loader(view, 7, crop=crop)
            for i, (y, x) in enumerate(batch["crop_origin"]):
                [at] = batch["origin"][i]
                box = data.isel(time=slice(at, at + 3), lat=slice(y, y + 2), lon=slice(x, x + 3))
                for name in data:
                    assert_array_equal(batch[name][i], box[name].values, strict=True)


def test_only_the_crop_of_a_window_is_read():
    huge = np.broadcast_to(np.arange(10**6, dtype="u4"), (50, 10**6, 10**6))
    batch = next(iter(ss.Loader(ss.windows(huge, 2).shuffle(), 4, crop=(2, 3))))
    assert_array_equal(batch["array"][:, 1, 1], batch["crop_origin"][:, 1:] + np.arange(3))


@settings(max_examples=25)
@given(st.data())
def test_padding_is_numpys(tmp_path_factory, data):
    random = np.random.default_rng(2)
    sides = st.lists(st.integers(1, 6), min_size=3, max_size=3)
    shapes, crop = data.draw(st.lists(sides, min_size=1, max_size=3)), data.draw(sides)
    dtype = data.draw(st.sampled_from([">i2", "f2", "f4"]))
    pairs = [
        (
            random.normal(0, 99, (2, *shape)).astype(dtype),
            random.integers(256, size=shape, dtype="u1"),
        )
        for shape in shapes
    ]
    rows = scans(pairs, tmp_path_factory.mktemp("scans") / "out")
    [batch] = ss.Loader(rows, 3, crop=crop, pad={"mask": -1}, shuffle=False)
    assert (batch["image"].dtype, batch["mask"].dtype) == (dtype.lstrip(">"), "i2")
    for i, (image, mask) in enumerate(pairs):
        assert_array_equal(batch["image"][i], patch_of(image, batch["crop_origin"][i], crop))
        assert_array_equal(batch["mask"][i], patch_of(mask, batch["crop_origin"][i], crop, -1))


@pytest.mark.parametrize(
    ("stored", "value", "given"),
    [
        ("u1", 255, "u1"),
        ("?", -1, "i1"),
        ("u4", -1, "i8"),
        ("i2", np.nan, "f4"),
        ("i4", 0.5, "f8"),
        ("f2", -1e9, "f4"),
    ],
)
def test_a_tensor_is_widened_to_hold_its_padding(stored, value, given):
    [batch] = ss.Loader(ss.windows(np.ones((1, 2), stored)), crop=(3,), pad=value)
    assert_array_equal(batch["array"], np.array([[1, 1, value]], given), strict=True)


def test_padding_comes_after_normalizing_and_the_foregrounds_mask_stays():
    image = np.random.default_rng(3).integers(-1000, 900, (2, 3, 9), dtype="i2")
    rows = scans([(image, np.ones((3, 9), "u1"))])
    stats = rows.stats("image", axis=0) | rows.stats("mask")
    [batch] = ss.Loader(rows, crop=(4, 4), pad=-3, normalize=stats, foreground=("mask", 1))
    scaled = (image - image.mean((1, 2), keepdims=True)) / image.std((1, 2), keepdims=True)
    expected = patch_of(scaled, batch["crop_origin"][0], (4, 4), -3)
    assert_allclose(batch["image"][0], expected, atol=1e-6)
    assert batch["mask"][0, :, 0].tolist() == [1, 1, 1, -3]


def origins(rows, count=600, **options):
    [batch] = ss.Loader(rows.select([0] * count), count, **options)
    return batch["crop_origin"]


def test_that_share_of_patches_is_centred_on_any_nonzero_value_whatever_the_layout():
    mask = np.zeros((70, 80, 90), "f4")
    mask[5:9] = np.nan
    spots = [(30, 31, 32), (30, 31, 33), (50, 70, 9), (69, 0, 89)]
    mask[tuple(zip(*spots, strict=True))] = [1, -2, 3, 0.5]
    corners = [(28, 29, 31), (28, 29, 32), (48, 68, 8), (66, 0, 88)]
    rows = scans([(np.zeros_like(mask, "u1"), mask)])
    options = {"crop": (4, 4, 2), "foreground": ("mask", 1 / 3)}
    found = origins(rows, **options)
    counts = collections.Counter(map(tuple, found.tolist()))
    assert all(30 < counts[corner] < 70 for corner in corners)
    assert len(counts) > 350
    assert_array_equal(origins(ss.windows({"mask": mask[None]}), **options), found)
    plain = origins(rows, crop=(4, 4, 2))
    assert_array_equal(origins(rows, crop=(4, 4, 2), foreground=("mask", 0)), plain)
    assert_array_equal(origins(rows, crop=(4, 4, 2), foreground=("image", 1)), plain)


def test_a_mask_is_read_whole_only_once():
    class Counting:
        shape, dtype, items = (1, 200, 200, 200), np.dtype("u1"), 0
        values = np.zeros(shape, dtype)
        values[0, 20:150, 99, 50:180] = 1

        def __getitem__(self, key):
            self.items += self.values[key].size
            return self.values[key]

    mask = Counting()
    rows = ss.windows({"mask": mask}).select([0] * 40)
    batches = list(ss.Loader(rows, 8, crop=(4, 4, 4), foreground=("mask", 1), threads=1))
    assert all(batch["mask"][:, 2, 2, 2].all() for batch in batches)
    assert 1 < mask.items / 200**3 < 1.2


def test_a_state_knows_these_options():
    rows = ss.windows(xr.DataArray(np.ones((2, 3, 3)), dims=["n", "y", "x"]))
    changes = [{}, {"pad": 0}, {"pad": 1}, {"foreground": ("array", 1)}, {"crop": {"y": 2}}]
    hashes = {ss.Loader(rows, **{"crop": (2,)} | own).state_dict()["hash"] for own in changes}
    assert len(hashes) == len(changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad": 0}, "pad is a mapping"),
        ({"pad": {"array": 0}}, "pad is for tokens or crops"),
        ({"crop": (2,), "pad": {"arrya": 0}}, "Did you mean 'array'"),
        ({"foreground": ("array", 1)}, "foreground needs crop"),
        ({"crop": (2,), "foreground": ("mask", 1)}, "'mask', which is not a column of arrays"),
        ({"crop": (2,), "foreground": ("array", 33)}, "from 0 to 1"),
        ({"crop": (2,), "foreground": "array"}, "foreground cannot be"),
        ({"crop": {0: 2}}, "crop cannot be"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ss.UsageError, match=message):
        ss.Loader(ss.windows(np.ones((2, 3))), **options)


def test_a_rows_arrays_share_one_seeded_crop():
    random = np.random.default_rng(0)
    volumes = [random.random((2, 9 + i, 12, 6)).astype(">f4") for i in range(6)]
    rows = [{"n": i, "scan": v, "mask": v[0] > 0.5} for i, v in enumerate(volumes)]
    ss.pack_arrays(rows, "out", array_column=["scan", "mask"], quiet=True)
    loader = ss.Loader(ss.open("out"), 6, crop=(4, 11, None))
    epochs = [batch for _ in range(8) for batch in loader]
    for batch in epochs:
        for i, (z, y, x) in enumerate(batch["crop_origin"]):
            expected = volumes[batch["n"][i]][:, z : z + 4, y : y + 11, x:]
            np.testing.assert_array_equal(batch["scan"][i], expected)
            np.testing.assert_array_equal(batch["mask"][i], expected[0] > 0.5)
    assert {y for batch in epochs for y in batch["crop_origin"][:, 1]} == {0, 1}
    parts = [
        ss.Loader(ss.open("out"), 1, crop=(4, 11, None), rank=i, world_size=7, remainder="short")
        for i in range(7)
    ]
    np.testing.assert_array_equal(
        np.concatenate([next(iter(p))["scan"] for p in parts]), epochs[0]["scan"]
    )
    with pytest.raises(ss.DataError, match=r"row 0 of .*'scan'.*smaller than the crop"):
        list(ss.Loader(ss.open("out"), 6, crop=(10, 4, 4)))
