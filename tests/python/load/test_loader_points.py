"""Points and steps of samples: from several zones, and from cells beside vertices."""

import numpy as np
import pytest
import shardsmith as ss
from meshes import (
    TETRA,
    TRI,
    arrays,
    base,
    globals_base,
    mixed,
    on_cells,
    on_vertices,
    one_batch,
    random_cells,
    structured,
    tree,
    triangles,
    unstructured,
)
from numpy.testing import assert_allclose, assert_array_equal
from trees import node, pack, pressure, root, run_of


def test_cell_fields_come_at_cells_of_their_own_with_their_centres():
    random = np.random.default_rng(0)
    pos, u, p = random.random((30, 3)), random.random(30), random.random(20)
    solids = random_cells(random, 30, [TETRA], 20)
    elements = mixed(random_cells(random, 30, [TRI], 4) + solids, old=True)
    zone = unstructured(pos, 20, elements, on_vertices(u=u), on_cells(p=p, u=-p))
    batch = one_batch([tree(zone)] * 3, points=8)
    centres = np.array([pos[np.array(nodes) - 1].mean(0) for _, nodes in solids])
    assert_array_equal(batch["u"][:, 0], u[batch["points"]])
    assert_array_equal(batch["p"][:, 0], p[batch["cells"]])
    assert_array_equal(batch["CellCenter/u"], -batch["p"])
    assert_allclose(batch["cell_pos"][:, 0], centres[batch["cells"]])
    assert [len(set(cells)) for cells in batch["cells"]] == [8] * 3

    [many] = one_batch([tree(zone)], points=30)["cells"]
    assert sorted(set(np.bincount(many, minlength=20))) == [1, 2]
    alone = one_batch([tree(zone)], points=8, fields="p")
    assert list(alone) == ["id", "p", "times", "points"]
    assert_array_equal(alone["p"][:, 0], p[alone["points"]])


def test_a_zone_without_elements_has_cell_fields_and_no_centres():
    zone = unstructured(np.zeros((10, 1)), 9, on_vertices(T=np.ones(10)), on_cells(p=np.ones(9)))
    batch = one_batch([tree(zone)], points=4)
    assert list(batch) == ["id", "CoordinateX", "T", "p", "times", "points", "cells"]


def test_points_count_through_all_zones_and_pass_over_rind():
    def block(name, shape, start, rind=None):
        u = start + np.arange(np.prod(shape), dtype=float).reshape(shape, order="F")
        padded = np.pad(u, np.reshape(rind or [0] * 4, (2, 2)), constant_values=-1)
        return structured(shape, on_vertices(u=padded, rind=rind), name=name)

    two = tree(block("a", (3, 4), 0, [1, 2, 0, 1]), block("b", (5, 2), 12))
    for runs in ([two] * 4, [tree(block("only", (4, 4), 0)), two]):
        batch = one_batch(runs, points=15)
        assert_array_equal(batch["u"][:, 0], batch["points"])
    assert one_batch([two], steps=1)["u"].tolist() == [[list(range(22))]]
    assert one_batch([two], points=10, fields="b/*/u")["b/*/u"].min() == 12
    with pytest.raises(ss.DataError, match="22 points, and 23 are wanted"):
        one_batch([two], points=23)


def test_a_window_of_steps_shares_its_cells():
    def at(time):
        return tree(structured((4, 4), on_cells(p=np.arange(9.0).reshape(3, 3).T + 100 * time)))

    batch = one_batch([{float(t): at(t) for t in range(5)}] * 4, points=5, steps=2)
    assert_array_equal(batch["p"], batch["cells"][:, None] + 100 * batch["times"][..., None])
    assert_array_equal(batch["cell_pos"][:, 1], np.stack(divmod(batch["cells"], 3)[::-1], -1) + 0.5)


def test_particles_are_chosen_apart_from_the_mesh():
    parts = [
        arrays("ParticleCoordinates", "ParticleCoordinates_t", {"CoordinateX": np.arange(7.0)}),
        arrays("Solution", "ParticleSolution_t", {"mass": np.arange(7.0) * 2}),
    ]
    spray = node("Spray", np.int32([7]), "ParticleZone_t", parts)
    batch = one_batch([tree(triangles(0)[0], spray)], points=5)
    assert_array_equal(batch["Particle/CoordinateX"][:, 0], batch["particles"])
    assert_array_equal(batch["mass"][:, 0], 2 * batch["particles"])
    assert one_batch([tree(triangles(0)[0], spray)], graph=True)["particle_batch"].shape == (7,)
    assert one_batch([tree(spray)], graph=True)["pos"].shape == (7, 1)


def test_two_solutions_with_one_name_both_come_and_what_cannot_is_named():
    on_faces = arrays("Skin", "FlowSolution_t", {"shear": np.ones(3)}, "FaceCenter")
    zone, expected = triangles(0, on_vertices("Mean", u=np.arange(10.0)), on_faces, points=10)
    with pytest.warns(UserWarning, match="leave out 'shear'"):
        batch = one_batch([tree(zone)], points=4)
    assert_array_equal(batch["Mean/u"][:, 0], batch["points"])
    assert_array_equal(batch["Nodes/u"][:, 0], expected["u"][batch["points"]])
    with pytest.raises(ss.DataError, match="Give more of the path"):
        one_batch([tree(zone)], points=4, fields="u")


def test_a_named_global_takes_the_place_of_its_column():
    batch = one_batch([root(base(triangles(0)[0]), globals_base(mach=0.5))], fields="mach")
    assert batch["mach"].tolist() == [[[0.5]]]


def test_every_real_file_gives_all_its_fields_by_default(public_data):
    paths = sorted(public_data.glob("cgns/[ah]*/*.cgns"))
    assert len(paths) == 12
    for path in paths:
        batch = one_batch(path, points=16)
        sample = ss.open("out")[0]["sample"]
        for step, time in enumerate(sample.times):
            expected = {}
            for zone in (zone for own in sample.tree(time)[2] for zone in own[2]):
                for parent in zone[2]:
                    if not parent[3].endswith(("Coordinates_t", "Solution_t")):
                        continue
                    texts = [n[1].tobytes() for n in parent[2] if n[3] == "GridLocation_t"]
                    key = "cells" if b"CellCenter" in texts else "points"
                    key = "particles" if zone[3] == "ParticleZone_t" else key
                    for name, value, _, label in parent[2]:
                        if label == "DataArray_t":
                            expected.setdefault((name, key), []).append(value.ravel("F"))
            for (name, key), parts in expected.items():
                prefix = {"particles": "Particle/", "cells": "CellCenter/"}.get(key, "")
                found = batch.get(prefix + name, batch[name])[0, step]
                assert_array_equal(found, np.concatenate(parts)[batch[key][0]], f"{path} {name}")


def test_plaids_older_layout_loads_with_default_fields(public_data):
    pack(public_data / "cgns/plaid/legacy_0.1.9")
    [batch] = ss.Loader(ss.open("out").select([0]), points=4)
    assert {"OriginalIds", "CellCenter/OriginalIds", "cell_pos"} <= batch.keys()


def test_a_samples_fields_share_a_window_of_steps_and_a_subset_of_points():
    velocity = np.arange(150.0).reshape(50, 3)
    pack([{"n": i, "sample": run_of(i, times=range(6), velocity=velocity)} for i in range(5)])
    loader = ss.Loader(ss.open("out"), 5, steps=3, points=20)
    batches = [batch for _ in range(6) for batch in loader]
    for batch in batches:
        assert batch["CoordinateX"].shape == (5, 3, 20)
        for i, (times, points) in enumerate(zip(batch["times"], batch["points"], strict=True)):
            assert np.diff(times).tolist() == [1, 1]
            assert len(set(points)) == 20
            expected = [pressure(batch["n"][i], time)[points] for time in times]
            np.testing.assert_array_equal(batch["pressure"][i], expected)
            np.testing.assert_array_equal(batch["velocity"][i], [velocity[points]] * 3)
    assert {time for batch in batches for time in batch["times"][:, 0]} == {0, 1, 2, 3}
    [whole] = ss.Loader(ss.open("out"), 5, fields="velocity")
    assert (list(whole), whole["velocity"].shape) == (
        ["id", "n", "velocity", "times"],
        (5, 6, 50, 3),
    )
    for options, reason in [
        ({"steps": 7}, "6 steps"),
        ({"points": 9, "fields": ["pressure", "ElementConnectivity"]}, "share"),
    ]:
        with pytest.raises(ss.DataError, match=f"row . of .*{reason}"):
            list(ss.Loader(ss.open("out"), **options))
