"""Whole meshes as one graph."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shardsmith as ss
from meshes import (
    BAR,
    FACES,
    HEXA,
    NFACE,
    NGON,
    PENTA,
    PYRA,
    QUAD,
    TETRA,
    TRI,
    arrays,
    base,
    both_ways,
    boundaries,
    boundary,
    edges_of_cells,
    edges_of_faces,
    faces_of,
    globals_base,
    graph_of,
    grid,
    grid_edges,
    mixed,
    on_cells,
    on_vertices,
    random_cells,
    section,
    structured,
    tree,
    triangles,
    unstructured,
)
from numpy.testing import assert_array_equal
from support import PROJECT
from trees import clock, node, pack, root


def cloud(points, seed=0):
    return np.random.default_rng(seed).random((points, 3))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_batch_is_that_of_pytorch_geometric_and_its_layers_take_it(monkeypatch):
    torch = pytest.importorskip("torch")
    # PyTorch Geometric 2.8 calls this when it is imported, and torch 2.16 no longer has it.
    monkeypatch.setattr(torch.jit, "script", lambda code: code, raising=False)
    geometric = pytest.importorskip("torch_geometric")
    zones, graphs = zip(*map(triangles, range(7)), strict=True)
    pack([{"n": i, "sample": tree(zone)} for i, zone in enumerate(zones)])
    for batch in ss.Loader(ss.open("out"), 3, graph=True, fields="u").to_torch():
        expected = geometric.data.Batch.from_data_list(
            [
                geometric.data.Data(**{k: torch.from_numpy(v) for k, v in graphs[i].items()})
                for i in batch["n"]
            ]
        )
        for key in ("pos", "u", "edge_index", "batch", "ptr"):
            assert batch[key].dtype == expected[key].dtype
            assert torch.equal(batch[key], expected[key])
        nodes = geometric.nn.GCNConv(2, 4)(batch["pos"].float(), batch["edge_index"])
        assert geometric.nn.global_mean_pool(nodes, batch["batch"]).shape == (len(batch["n"]), 4)


@pytest.mark.parametrize("seed", range(6))
def test_mixed_elements_give_the_same_graph_in_every_layout(seed):
    random = np.random.default_rng(seed)
    pos, dtype = cloud(30), ["i4", "i8"][seed % 2]
    solids = sorted(random_cells(random, 30, [TETRA, PYRA, PENTA, HEXA], 12))
    skin = sorted(random_cells(random, 30, [BAR, TRI, QUAD], 5))
    cells = skin + solids
    by_kind, first = [], 1
    for kind in FACES:
        if own := [nodes for k, nodes in cells if k == kind]:
            by_kind.append(section(f"S{kind}", kind, own, first, dtype=dtype))
            first += len(own)
    faces = [face for kind, nodes in cells for face in faces_of(kind, nodes)]
    numbers = iter(range(len(skin) + 1, len(faces) + 1))
    polyhedra = [[next(numbers) * (-1) ** i for i in range(len(FACES[k]))] for k, _ in solids]
    layouts = [by_kind[::-1]]
    for old in (False, True):
        layouts.append([mixed(cells, old=old, dtype=dtype)])
        layouts.append(
            [
                section("Cells", NFACE, polyhedra, len(faces) + 1, old, dtype),
                section("Faces", NGON, faces, 1, old, dtype),
            ]
        )
    owners = [0] * len(skin) + [i + 1 for i, one in enumerate(polyhedra) for _ in one]
    layouts.append([section("Faces", NGON, faces, dtype=dtype)])
    layouts[-1][0][2].append(node("ParentElements", np.int32([owners, [0] * len(faces)]).T))
    p = random.random(12)
    batch = graph_of(*(tree(unstructured(pos, 12, *one, on_cells("S", p=p))) for one in layouts))
    edges = edges_of_cells(cells)
    members = np.array([(i, n - 1) for i, (_, nodes) in enumerate(solids) for n in sorted(nodes)]).T
    assert_array_equal(batch["edge_index"], np.hstack([edges + 30 * i for i in range(6)]))
    assert_array_equal(
        batch["cell_index"], np.hstack([members + [[12 * i], [30 * i]] for i in range(6)])
    )
    assert_array_equal(batch["p"], np.tile(p, 6))
    assert_array_equal(batch["cell_batch"], np.repeat(range(6), 12))


def test_every_element_type_is_one_connected_graph_with_its_edges_as_chains():
    from CGNS.PAT.cgnskeywords import ElementType

    shapes = {"BAR": BAR, "TRI": TRI, "QUAD": QUAD, "TETRA": TETRA}
    shapes |= {"PYRA": PYRA, "PENTA": PENTA, "HEXA": HEXA}
    types = {n: name for name, n in ElementType.items() if str(name).split("_")[0] in shapes}
    assert len(types) >= 34
    counts = [int(name.split("_")[-1]) for name in types.values()]
    zones = [
        unstructured(cloud(count), 1, section("One", number, [range(1, count + 1)]))
        for number, count in zip(types, counts, strict=True)
    ]
    batch = graph_of(*map(tree, zones))
    for (number, name), count, start in zip(types.items(), counts, batch["ptr"], strict=False):
        linear = edges_of_cells([(shapes[name.split("_")[0]], range(1, 9))])
        corners, lines = linear.max() + 1, linear.shape[1] // 2
        order = 4 if number >= 40 else 3 if number >= 24 else 2 if count > corners else 1
        edges = batch["edge_index"] - start
        edges = edges[:, (edges[0] >= 0) & (edges[0] < count)]
        assert set(edges[0]) == set(range(count)), name
        chains = edges[:, edges.max(0) < corners + lines * (order - 1)]
        steps = np.zeros((count, count), int)
        steps[*chains] = 1
        reach = np.linalg.matrix_power(steps, order)[:corners, :corners]
        assert_array_equal(both_ways(np.argwhere(reach)), linear, name)
        assert chains.shape[1] == 2 * lines * order, name


def test_the_centre_of_a_face_is_joined_to_that_faces_corners():
    edges = graph_of(tree(unstructured(cloud(27), 1, section("One", 19, [range(1, 28)]))))
    sources, targets = edges["edge_index"]
    for centre, face in enumerate([*FACES[HEXA], "12345678"], 20):
        assert targets[sources == centre].tolist() == sorted(int(n) - 1 for n in face)


@pytest.mark.parametrize(
    ("shape", "rind"),
    [
        ((5,), None),
        ((4, 3), None),
        ((3, 4, 2), None),
        ((5,), [1, 2]),
        ((3, 4, 2), [1, 0, 0, 2, 1, 1]),
    ],
)
def test_a_structured_zone_gives_its_grid_without_its_rind(shape, rind):
    random = np.random.default_rng(0)
    u, p = random.random(shape), random.random([n - 1 for n in shape])
    planes = np.reshape(rind or [0, 0] * len(shape), (-1, 2))
    solutions = on_vertices(u=u), on_cells(p=np.pad(p, planes, constant_values=9), rind=rind)
    batch = graph_of(tree(structured(shape, *solutions, rind=rind)))
    assert_array_equal(batch["edge_index"], grid_edges(shape))
    assert_array_equal(batch["u"], u[*batch["pos"].astype(int).T])
    assert_array_equal(batch["u"], u.ravel("F"))
    corners = batch["pos"][batch["cell_index"][1]].reshape(p.size, 2 ** len(shape), -1)
    assert_array_equal(batch["p"], p[*(corners.mean(1) - 0.5).astype(int).T])


def test_zones_and_bases_follow_each_other_and_a_gap_is_nan():
    zone, expected = triangles(0, points=10)
    block = structured((2, 2, 2), on_vertices(u=np.ones((2, 2, 2), "f4"), w=np.ones((2, 2, 2))))
    given = root(base(zone), base(block, name="Second"))
    with pytest.warns(UserWarning, match="'Base/Zone' lacks 'w'"):
        batch = graph_of(given)
    assert_array_equal(batch["u"], [*expected["u"], *[1] * 8])
    assert_array_equal(batch["w"], [np.nan] * 10 + [1] * 8)
    assert_array_equal(batch["pos"][:10], np.pad(expected["pos"], [(0, 0), (0, 1)]))
    edges = np.hstack([expected["edge_index"], grid_edges((2, 2, 2)) + 10])
    assert_array_equal(batch["edge_index"], edges)
    with pytest.warns(UserWarning, match="leave out the zone 'Base/Zone'"):
        assert graph_of(given, fields="w")["ptr"].tolist() == [0, 8]


def test_vectors_come_with_their_components_last():
    v = np.arange(30.0).reshape(10, 3)
    values = on_vertices("More", a=v, b=v.T, VX=v[:, 0], VY=v[:, 1], VZ=v[:, 2], pos=v[:, 0])
    given = tree(triangles(0, values, points=10)[0])
    batch = graph_of(given, fields=["a", "b", "V"])
    for name in "abV":
        assert_array_equal(batch[name], v)
    assert_array_equal(graph_of(given)["*/pos"], v[:, 0])


def marked(batch, name):
    return np.flatnonzero(batch["boundary/" + name]).tolist()


def test_boundaries_of_vertices_and_of_faces_give_types_and_masks():
    faces = section("Faces", BAR, [[1, 2], [2, 3], [7, 9]], first=11)
    conditions = boundaries(
        boundary("in", "BCInflow", PointList=[1, 5]),
        boundary("left", "FamilySpecified", "EdgeCenter", "wall", PointRange=[11, 12]),
        boundary("tag", "Null", ElementList=[13]),
    )
    family = node("wall", None, "Family_t", [node("FamilyBC", "BCWall", "FamilyBC_t")])
    plain, tagged = triangles(0, points=10)[0], triangles(1, faces, conditions, points=10)[0]
    batch = graph_of(tree(plain), tree(tagged, family))
    assert batch["boundary"].tolist() == [0] * 10 + [20, 20, 20, 0, 9, 0, 1, 0, 1, 0]
    assert [marked(batch, name) for name in ("in", "wall", "tag")] == [
        [10, 14],
        [10, 11, 12],
        [16, 18],
    ]
    for rank in range(2):
        [own] = ss.Loader(ss.open("out"), 1, graph=True, rank=rank, world_size=2)
        assert list(own) == list(batch)


def test_boundary_types_have_the_numbers_of_cgns():
    from CGNS.PAT.cgnskeywords import BCType

    types = {name: n for name, n in BCType.items() if isinstance(name, str) and 2 <= n <= 24}
    each = [boundary(name, name, PointList=[i + 1]) for i, name in enumerate(types)]
    batch = graph_of(tree(triangles(0, boundaries(*each), points=23)[0]))
    assert batch["boundary"].tolist() == list(types.values())


@pytest.mark.parametrize(
    ("location", "indices", "low", "high"),
    [
        (None, [[4, 2], [1, 1], [1, 3]], [1, 0, 0], [3, 0, 2]),
        ("JFaceCenter", [[1, 2], [2, 2], [1, 1]], [0, 1, 0], [2, 1, 1]),
        ("FaceCenter", [[1, 1], [1, 2], [1, 2]], [0, 0, 0], [0, 2, 2]),
        ("FaceCenter", [[1, 2], [1, 3], [3, 3]], [0, 0, 2], [1, 2, 2]),
        ("CellCenter", [[3, 3], [1, 1], [2, 2]], [2, 0, 1], [3, 1, 2]),
    ],
)
def test_a_structured_boundary_is_a_box_of_vertices(location, indices, low, high):
    condition = boundary("side", "BCWall", location, PointRange=indices)
    batch = graph_of(tree(structured((4, 3, 3), boundaries(condition))))
    inside = ((batch["pos"] >= low) & (batch["pos"] <= high)).all(1)
    assert_array_equal(batch["boundary/side"], inside)


def test_a_rare_boundary_gets_a_mask_when_it_is_named():
    rare = tree(structured((3,), boundaries(boundary("rare", "BCWall", PointList=[1]))))
    runs = [tree(structured((3,)))] * 69 + [rare]
    with pytest.warns(UserWarning, match="Add 'boundary/rare' to fields"):
        assert graph_of(*runs)["boundary"].sum() == 20
    assert marked(graph_of(*runs, fields="boundary/rare"), "rare") == [207]


def test_globals_have_a_row_for_each_graph():
    def run(i):
        state = arrays("ReferenceState", "ReferenceState_t", {"Mach": [i / 2]} if i < 2 else {})
        notes = arrays("Notes", "UserDefinedData_t", {"matrix": np.arange(6.0).reshape(2, 3) + i})
        own = globals_base(angle=3.0 * i, force=[i, -i])
        return {"re": 10 * i, "sample": root(base(triangles(i)[0], state, notes), own)}

    with pytest.warns(UserWarning, match="some samples lack 'Mach'"):
        batch = graph_of(*map(run, range(3)), fields=["u", "matrix", "angle", "re"])
    assert_array_equal(batch["Mach"], [0, 0.5, np.nan])
    assert_array_equal(batch["angle"], [0, 3, 6])
    assert_array_equal(batch["re"], [0, 10, 20])
    assert_array_equal(batch["force"], [[0, 0], [1, -1], [2, -2]])
    assert_array_equal(batch["matrix"][2], np.arange(6.0).reshape(2, 3) + 2)


def test_steps_are_the_second_axis_of_fields_and_globals():
    def at(time):
        zone = triangles(0, on_vertices("More", t=np.full(10, time)), points=10)[0]
        return root(
            base(zone), globals_base(load=2.0 * time, **({} if time else {"first": [1, 2]}))
        )

    batch = graph_of(*[{float(t): at(t) for t in range(6)}] * 8, steps=2)
    assert (batch["pos"].shape, batch["u"].shape) == ((80, 2), (80, 2))
    assert len(set(batch["times"][:, 0])) > 1
    assert_array_equal(batch["t"], batch["times"][batch["batch"]])
    assert_array_equal(batch["load"], 2 * batch["times"])
    assert_array_equal(batch["first"], np.tile([1, 2], (8, 2, 1)))
    [whole] = ss.Loader(ss.open("out"), 8, graph=True)
    assert whole["t"].shape == (80, 6)


def test_a_moving_mesh_has_the_positions_of_its_step():
    def pointers(name, *names):
        return node(name, np.array([list(n.ljust(32)) for n in names], "S1").T)

    moved = [grid([np.arange(3.0) + 10 * t], f"Grid{t}") for t in (1, 2)]
    steps = node(
        "Steps",
        None,
        "ZoneIterativeData_t",
        [pointers("GridCoordinatesPointers", "Grid1", "Grid2")],
    )
    batch = graph_of(*[tree(structured((3,), *moved, steps), clock(1, 2))] * 8, steps=1)
    assert_array_equal(batch["pos"].reshape(8, 3), 10 * batch["times"] + np.arange(3))


def test_a_rank_without_rows_gets_an_empty_graph():
    pack([tree(triangles(0, on_cells(p=np.ones(10)), points=10)[0])])
    [batch] = ss.Loader(ss.open("out"), 1, graph=True, rank=1, world_size=2)
    shapes = [batch[key].shape for key in ("pos", "u", "edge_index", "cell_index", "batch")]
    assert shapes == [(0, 2), (0,), (2, 0), (2, 0), (0,)]
    assert batch["ptr"].tolist() == [0]


def test_a_state_resumes_graphs_and_no_other_batches():
    pack([tree(triangles(i, points=10)[0]) for i in range(6)])
    loader = ss.Loader(ss.open("out"), 2, graph=True, fields="u")
    batches = iter(loader)
    next(batches)
    state, copy = loader.state_dict(), pickle.loads(pickle.dumps(loader))
    assert_array_equal(next(iter(copy))["edge_index"], next(batches)["edge_index"])
    with pytest.raises(ss.UsageError, match="other options"):
        ss.Loader(ss.open("out"), 2, fields="u").load_state_dict(state)


def test_a_shared_meshs_elements_are_read_once():
    zones = [triangles(0, on_vertices("More", w=np.full(30, i)), points=30) for i in range(2)]
    pack([tree(zone) for zone, _ in zones])
    loader = ss.Loader(ss.open("out"), 1, graph=True)
    list(loader)
    elements = ss.open("out")[0]["sample"].field("ElementConnectivity", 0).tobytes()
    [path] = [p for p in Path("out").rglob("*.arrow") if elements in p.read_bytes()]
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(elements))
        file.write(bytes(len(elements)))
    for batch in loader:
        assert_array_equal(batch["edge_index"], zones[0][1]["edge_index"])
    with pytest.raises(ss.DataError, match="names vertex 0"):
        list(ss.Loader(ss.open("out"), 1, graph=True))


@pytest.mark.parametrize(
    ("children", "reason"),
    [
        ([section("S", TRI, [[1, 2, 5]])], "'Base/Zone/S' names vertex 5"),
        ([section("S", TRI, [[1, 2]])], "connectivity of 'Base/Zone/S'"),
        ([section("S", 99, [[1, 2]])], "type 99"),
        ([mixed([(TRI, [1, 2])], old=True)], "connectivity"),
        ([mixed([(TRI, [1, 2]), (BAR, [1, 2])])], "connectivity"),
        ([boundaries(boundary("b", "BCWall", PointList=[0]))], "names vertex 0"),
        ([boundaries(boundary("b", "BCWall", ElementRange=[1, 2]))], "no element 1"),
    ],
)
def test_a_mesh_that_contradicts_itself_is_refused_with_its_row(children, reason):
    with pytest.raises(ss.DataError, match=f"row 1 of .*{reason}"):
        graph_of(tree(unstructured(cloud(4), 0)), tree(unstructured(cloud(4), 1, *children)))


def test_options_and_samples_that_do_not_fit_are_refused():
    on_faces = arrays("Skin", "FlowSolution_t", {"shear": np.ones(3)}, "FaceCenter")
    one = tree(triangles(0, on_faces)[0])
    with pytest.warns(UserWarning, match="leave out 'shear'"):
        assert "shear" not in graph_of(one)
    for options, reason in [
        ({"points": 3}, "excludes points"),
        ({"fields": "shear"}, "cannot hold"),
        ({"fields": "uu"}, "no field 'uu'"),
        ({"format": "arrow"}, "table cannot hold"),
    ]:
        with pytest.raises(ss.UsageError, match=reason):
            graph_of(one, **options)
    with pytest.raises(ss.DataError, match=r"row 1 .*Say how many with steps"):
        graph_of(one, {0.0: one, 1.0: one}, fields="u")
    with pytest.raises(ss.DataError, match="zones change size at time 1"):
        graph_of({0.0: one, 1.0: tree(triangles(1, points=5)[0])}, fields="u")


def test_random_polygons_give_each_side_once():
    random = np.random.default_rng(1)
    faces = [random.integers(1, 21, random.integers(1, 9)).tolist() for _ in range(50)]
    batch = graph_of(tree(unstructured(cloud(20), 50, section("P", NGON, faces))))
    assert_array_equal(batch["edge_index"], edges_of_faces(faces))


def test_real_files_have_the_edges_that_vtk_finds(public_data):
    readers = pytest.importorskip("vtkmodules.vtkIOCGNSReader")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersCore import vtkExtractEdges

    paths = sorted(public_data.glob("cgns/[ah]*/*.cgns"))
    assert len(paths) == 12
    for path in paths:
        batch = graph_of(path, steps=1)
        reader = readers.vtkCGNSReader()
        reader.SetFileName(str(path))
        reader.Update()
        expected, blocks = set(), reader.GetOutput().NewIterator()
        while not blocks.IsDoneWithTraversal():
            edges = vtkExtractEdges()
            edges.SetInputData(blocks.GetCurrentDataObject())
            edges.UseAllPointsOn()
            edges.Update()
            lines = vtk_to_numpy(edges.GetOutput().GetLines().GetConnectivityArray())
            ends = vtk_to_numpy(edges.GetOutput().GetPoints().GetData())[lines].reshape(-1, 2, 3)
            expected |= {frozenset(map(tuple, pair)) for pair in ends.astype("f4").tolist()}
            blocks.GoToNextItem()
        pos = np.pad(batch["pos"], [(0, 0), (0, 3 - batch["pos"].shape[1])]).astype("f4")
        found = {frozenset(map(tuple, pair)) for pair in pos[batch["edge_index"].T].tolist()}
        assert found == expected, path.name


def test_the_example_trains_a_graph_network():
    pytest.importorskip("torch")
    script = PROJECT / "examples/train_graph_network.py"
    last = subprocess.check_output([sys.executable, script, "."], text=True).splitlines()[-1]
    before, after = map(float, re.findall(r"\d+\.\d+", last))
    assert after < before / 10
