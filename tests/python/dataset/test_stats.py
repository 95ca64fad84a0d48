import json

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from trees import run_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def check(found, arrays, axis=None):
    """`arrays` are the rows' values, and `axis` that of their channels."""
    arrays = [np.asarray(array, "f8") for array in arrays]
    lines = [
        array.reshape(1, -1)
        if axis is None
        else np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
        for array in arrays
    ]
    values = np.ma.masked_invalid(np.concatenate(lines, axis=1))
    figures = {
        "count": values.count(1),
        "minimum": values.min(1),
        "maximum": values.max(1),
        "mean": values.mean(1),
        "deviation": values.std(1),
    }
    for name, expected in figures.items():
        expected = np.ma.filled(expected, np.nan) if name != "count" else expected
        assert np.ndim(found[name]) == (axis is not None)
        assert_allclose(found[name], expected[0] if axis is None else expected, 1e-9, 1e-9)
    assert found.get("axis") == (None if axis is None else axis % arrays[0].ndim - arrays[0].ndim)


def test_a_tables_numbers_are_summed_up_without_nulls_and_infinities():
    lists = [[1, 2], None, [], [7, None]]
    table = pa.table(
        {
            "text": list("abcd"),
            "count": [3, None, -4, 2**40],
            "share": [0.5, np.nan, np.inf, 1.5],
            "flag": [True, False, None, True],
            "ids": lists,
            "views": pa.array(lists, pa.list_view(pa.int8())),
            "none": pa.nulls(4, pa.float32()),
        }
    )
    stats = ss.from_arrow(table).stats()
    assert list(stats) == table.column_names[1:]
    for name in ("count", "share", "flag", "none"):
        check(stats[name], [table[name].cast(pa.float64()).to_numpy()])
    for name in ("ids", "views"):
        check(stats[name], [[1, 2, 7]])
    check(ss.from_arrow(table).select([0, 0, 2]).stats("count")["count"], [[3, 3, -4]])
    assert ss.from_arrow(table).select([]).stats()["share"]["count"] == 0


@settings(max_examples=40)
@given(st.data())
def test_arrays_windows_and_tensors_agree_with_numpy(tmp_path_factory, data):
    shape = data.draw(st.lists(st.sampled_from([1, 3, 20]), min_size=1, max_size=3))
    dtype = data.draw(st.sampled_from(["?", "u1", ">i2", "i8", "f2", ">f4", "f8"]))
    values = np.random.default_rng(0).normal(50, 9, (5, *shape))
    values = values > 50 if dtype == "?" else values.astype(dtype)
    if values.dtype.kind == "f":
        values.flat[::7] = np.nan
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    folder = tmp_path_factory.mktemp("arrays") / "out"
    ss.pack_arrays(list(values), folder, no_sync=True)
    native = values.astype("u1" if dtype == "?" else values.dtype.newbyteorder("="))
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(native)
    for rows in (ss.open(folder), ss.windows(values), ss.from_arrow(pa.table({"array": tensors}))):
        stats = rows.select([4, 1, 2]).stats(axis=axis)
        assert list(stats) == ["array"]
        check(stats["array"], values[[4, 1, 2]], axis)


def test_large_arrays_give_the_same_digits_on_any_threads_and_a_large_mean_costs_none():
    random = np.random.default_rng(1)
    values = [random.normal(1e9, 1, (n, 3, 500, 300)) for n in (3, 1)]
    values[0][:, :, 100:200, ::2] = np.nan
    ss.pack_arrays([xr.DataArray(v, dims=["time", "level", "y", "x"]) for v in values], "out")
    results = []
    try:
        for threads in (1, 3):
            ss.set_threads(threads)
            results.append(ss.open("out").stats(axis="level")["array"])
    finally:
        ss.set_threads(0)
    assert all(np.array_equal(results[0][name], results[1][name]) for name in results[0])
    whole = np.concatenate(values) - 1e9
    assert_allclose(results[0]["deviation"], np.nanstd(whole, (0, 2, 3)), 1e-7)
    assert_array_equal(results[0]["count"], np.isfinite(whole).sum((0, 2, 3)))


def test_a_column_that_lacks_the_channels_axis_is_summed_up_whole():
    random = np.random.default_rng(2)
    z = xr.DataArray(random.random((6, 2, 4)), dims=["time", "level", "x"])
    t = xr.DataArray(random.random((6, 4)), dims=["time", "x"])
    stats = ss.windows({"z": z, "t": t}, {"time": 2}).stats(axis="level")
    check(stats["z"], [z[i : i + 2] for i in range(5)], 1)
    check(stats["t"], [t[i : i + 2] for i in range(5)])


def test_the_fields_of_samples_are_summed_up_over_the_steps_of_a_view():
    ss.pack_cgns([run_of(i) for i in range(3)], "out")
    rows = ss.open("out").select([2, 0])
    stats = rows.stats()
    assert "CoordinateX" in stats
    for name, own in stats.items():
        steps = [step for row in rows for step in row["sample"].field(name) if step is not None]
        check(own, steps)
    assert rows.stats("CoordinateX") == {"CoordinateX": stats["CoordinateX"]}
    with pytest.raises(ss.UsageError, match="no sample has such a field"):
        rows.stats("Nothing")


def test_marks_of_missing_values_and_scales_that_differ_get_warnings():
    marked = xr.DataArray([1.0, -9999], attrs={"_FillValue": -9999.0})
    ss.pack_arrays([marked], "marked")
    with pytest.warns(UserWarning, match="marks missing values with -9999.*--decode"):
        ss.open("marked").stats()
    ss.pack_arrays([marked.drop_attrs().assign_attrs(missing_value=[-1, -9999])], "listed")
    with pytest.warns(UserWarning, match="marks missing values with -9999"):
        ss.open("listed").stats()
    with pytest.warns(UserWarning, match="differ in scale_factor"):
        ss.pack_arrays([xr.DataArray([1], attrs={"scale_factor": n}) for n in (2, 3)], "scaled")
    with pytest.warns(UserWarning, match="differ in scale_factor"):
        ss.open("scaled").stats()


def test_what_cannot_be_summed_up_is_refused_by_name():
    rows = ss.from_arrow(pa.table({"text": ["a", "b"], "n": [1, 2], "ids": [[1], [2, 3]]}))
    with pytest.raises(ss.UsageError, match="'text' does not hold numbers"):
        rows.stats("text")
    with pytest.raises(ss.UsageError, match="Did you mean 'ids'"):
        rows.stats("idz")
    with pytest.raises(ss.UsageError, match="no row's array has an axis 0"):
        rows.stats("n", axis=0)
    with pytest.raises(ss.DataError, match="row 1 of .*channels differ"):
        rows.stats("ids", axis=0)


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("kind", ["windows", "arrays", "table"])
def test_a_loader_normalizes_by_them(kind, axis):
    values = np.random.default_rng(3).normal(5e4, 30, (9, 2, 3)).astype("f4")
    values[:, 1] = 7
    if kind == "arrays":
        ss.pack_arrays(list(values), "out")
    table = ss.from_arrow(pa.table({"array": values.tolist()}))
    rows = {"windows": ss.windows(values), "table": table}.get(kind) or ss.open("out")
    stats = json.loads(json.dumps(rows.stats(axis=axis), default=np.ndarray.tolist))
    [batch] = ss.Loader(rows, 9, shuffle=False, normalize=stats)
    others = None if axis is None else (0, 2) if axis == 0 else (0, 1)
    wide = values.astype("f8")
    deviation = wide.std(others, keepdims=True)
    expected = (wide - wide.mean(others, keepdims=True)) / np.where(deviation, deviation, 1)
    assert batch["array"].dtype == "f4"
    assert_allclose(batch["array"], expected, atol=1e-6)
    assert "crop_origin" not in batch


def test_the_fields_of_samples_and_their_columns_are_normalized():
    ss.pack_cgns([{"speed": i, "sample": run_of(i)} for i in range(3)], "out")
    rows = ss.open("out")
    stats = rows.stats(["CoordinateX", "CoordinateY", "speed"])
    options = {"shuffle": False, "fields": ["GridCoordinates/CoordinateX"]}
    [plain] = ss.Loader(rows, 3, **options)
    [batch] = ss.Loader(rows, 3, normalize=stats, **options)
    for name in ("GridCoordinates/CoordinateX", "speed"):
        assert_allclose(
            batch[name], (plain[name] - plain[name].mean()) / plain[name].std(), atol=1e-6
        )


def test_a_state_knows_the_statistics():
    rows = ss.windows(np.arange(9.0), 2)
    state = ss.Loader(rows, normalize=rows.stats()).state_dict()
    ss.Loader(rows, normalize=rows.stats()).load_state_dict(state)
    for stats in (None, rows.select([0]).stats()):
        with pytest.raises(ss.UsageError, match="other options"):
            ss.Loader(rows, normalize=stats).load_state_dict(state)


def test_statistics_that_do_not_fit_are_refused_or_get_a_warning():
    rows = ss.windows({"x": np.ones((4, 3)), "label": np.arange(4)})
    unit = {"mean": 0, "std": 1}
    for stats, message in [
        ({"y": unit}, "names 'y', which the dataset lacks"),
        ({"x": {"mean": 0}}, "needs a 'mean' and a 'deviation' for 'x'"),
        ({"x": {"mean": [0, 1], "std": [1, 1]}}, "the `axis` of the channels"),
        ({"x": {"mean": np.nan, "std": 1}}, "a mean of nan"),
        ([0, 1], "what Dataset.stats"),
    ]:
        with pytest.raises(ss.UsageError, match=message):
            ss.Loader(rows, normalize=stats)
    with pytest.raises(ss.DataError, match=r"\(3,\), and its statistics have 2 channels"):
        list(ss.Loader(rows, normalize={"x": {"mean": [0, 1], "std": [1, 1], "axis": -1}}))
    with pytest.warns(UserWarning, match="names 'y'"):
        list(ss.Loader(rows, normalize={"x": unit, "y": unit}))
    with pytest.warns(UserWarning, match="integers of 'label' into floats"):
        list(ss.Loader(rows, normalize=rows.stats()))
