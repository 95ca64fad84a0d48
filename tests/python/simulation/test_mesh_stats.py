"""Statistics of meshes' fields agree with the loader's tensors."""

import numpy as np
import pytest
import shardsmith as ss
from meshes import arrays, on_cells, on_vertices, structured, tree, triangles
from numpy.testing import assert_allclose
from trees import pack


def two_zones(seed):
    random = np.random.default_rng(seed)

    def fields(*shape):
        values = {name: random.normal(i, i + 1, shape) for i, name in enumerate(["VX", "VY", "u"])}
        return values | {"tensor": random.normal([1, 2, 3], size=(*shape, 3))}

    def block(name, n, rind):
        p = np.pad(random.random((n - 1, 3)), rind, constant_values=1e6)
        return structured(
            (n, 4), on_vertices(**fields(n, 4)), on_cells(p=p, rind=[rind] * 4), name=name
        )

    state = arrays("ReferenceState", "ReferenceState_t", {"Mach": [seed / 2]})
    return tree(block("a", 3 + seed, 1), block("b", 5, 0), state)


@pytest.mark.parametrize("axis", [None, -1])
def test_a_graphs_tensors_have_the_statistics_of_their_names(axis):
    pack(map(two_zones, range(3)))
    rows, names = ss.open("out"), ["V", "u", "tensor", "p", "Mach", "pos"]
    stats = rows.stats(names, axis=axis)
    [plain] = ss.Loader(rows, 3, graph=True, fields=names)
    [batch] = ss.Loader(rows, 3, graph=True, fields=names, normalize=stats)
    for name in names:
        along = None if axis is None else 0
        mean, deviation = plain[name].mean(along), plain[name].std(along)
        assert_allclose(stats[name]["mean"], mean)
        assert_allclose(batch[name], (plain[name] - mean) / deviation, atol=1e-5)


def test_default_statistics_normalize_default_points():
    pack([two_zones(0)])
    rows = ss.open("out")
    [batch] = ss.Loader(rows, steps=1, normalize=rows.stats())
    for name in ("CoordinateX", "VY", "tensor", "p"):
        assert_allclose([batch[name].mean(), batch[name].std()], [0, 1], atol=1e-5)
    [chosen] = ss.Loader(rows, points=5, normalize=rows.stats())
    assert_allclose(chosen["p"][0, 0], batch["p"][0, 0, chosen["cells"][0]])


def test_components_that_are_stored_first_have_their_axis_in_each_kind_of_batch():
    v = np.random.default_rng(0).normal([0, 5, 9], size=(10, 3))
    pack([tree(triangles(0, on_vertices("More", v=v.T), points=10)[0])])
    rows, expected = ss.open("out"), (v - v.mean(0)) / v.std(0)
    [graph] = ss.Loader(rows, graph=True, fields="v", normalize=rows.stats("v", axis=-1))
    [points] = ss.Loader(rows, points=10, fields="v", normalize=rows.stats("v", axis=0))
    assert_allclose(graph["v"], expected, atol=1e-5)
    assert_allclose(points["v"][0, 0].T, expected, atol=1e-5)
