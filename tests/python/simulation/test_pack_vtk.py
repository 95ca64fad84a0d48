"""VTK's unstructured grids and series as samples."""

import itertools
import shutil
import subprocess
from pathlib import Path

import h5py
import meshio
import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from meshes import HEXA, PYRA, QUAD, TETRA, TRI, edges_of_cells, graph_of, one_batch
from numpy.testing import assert_allclose, assert_array_equal
from support import files, rejects, run, write
from trees import contents, pack, samples, save, step
from vtu_files import fuzz_seeds, piece, square, vtu, write_series

POINTS = np.random.default_rng(0).random((30, 3))


def ids(folder="out"):
    return list(ss.open(folder)["id"])


def mixed_mesh():
    random = np.random.default_rng(1)
    blocks = [("tetra", 4, 5), ("triangle", 3, 4), ("hexahedron", 8, 3), ("quad", 4, 2)]
    blocks.append(("pyramid", 5, 2))
    cells = [
        (kind, [random.permutation(30)[:n] for _ in range(count)]) for kind, n, count in blocks
    ]
    point_data = {"u": random.random(30).astype("f4"), "velocity": random.random((30, 3))}
    point_data |= {"stress": random.random((30, 6)), "flag": np.arange(30, dtype="u1") * 8}
    cell_data = {"p": [random.random(count) for *_, count in blocks]}
    return meshio.Mesh(POINTS, cells, point_data, cell_data)


@pytest.mark.parametrize(
    "options",
    [{"binary": False}, {"compression": None}, {}, {"header_type": "UInt64"}],
    ids=str,
)
def test_what_meshio_writes_is_read_as_meshio_reads_it(options):
    meshio.write("mesh.vtu", mixed_mesh(), **options)
    mesh = meshio.read("mesh.vtu")
    batch = graph_of("mesh.vtu", fields=[*mesh.point_data, "p"])
    assert_array_equal(batch["pos"], mesh.points)
    for name, values in mesh.point_data.items():
        assert_array_equal(batch[name], values)
        assert_array_equal(samples()[0].field(name, 0, points=[3, 1]), values[[3, 1]])
    assert batch["u"].dtype == np.float32
    kinds = zip([TETRA, TRI, HEXA, QUAD, PYRA], mesh.cells, strict=True)
    cells = [(kind, nodes + 1) for kind, block in kinds for nodes in block.data]
    assert_array_equal(batch["edge_index"], edges_of_cells(cells))
    p = mesh.cell_data["p"]
    assert_array_equal(batch["p"], np.concatenate(p[::2]))
    assert_array_equal(samples()[0].field("FaceCenterFields/p", 0), np.concatenate(p[1::2]))
    points = one_batch("mesh.vtu", points=10)
    centres = np.concatenate([mesh.points[block.data].mean(1) for block in mesh.cells[::2]])
    assert_allclose(points["cell_pos"][0, 0], centres[points["cells"][0]])


def test_every_encoding_gives_the_same_sample():
    data = {name: np.arange(-3, 27).astype(name) for name in ("i1", "u2", "u4", "i8", "f4")}
    one = piece(POINTS, [(10, [0, 1, 2, 3]), (14, [4, 5, 6, 7, 8])], data, {"p": np.ones(2)})
    forms = itertools.product(
        ["binary", "raw", "base64"], [None, "ZLib", "LZ4"], ["u4", "u8"], "<>"
    )
    write("in/0.vtu", vtu(one))
    for i, (form, compressor, header, order) in enumerate(forms, 1):
        write(f"in/{i}.VTU", vtu(one, form=form, compressor=compressor, header=header, order=order))
    pack("in")
    first, *others = samples()
    assert [contents(other) for other in others] == [contents(first)] * 36
    for name, values in data.items():
        assert_array_equal(first.field(name, 0), values)


@pytest.mark.filterwarnings("ignore:.*conflicting types")
def test_an_export_is_cgns_that_the_library_reads_and_packs_again():
    meshio.write("in.vtu", mixed_mesh())
    write("polyhedra.vtu", next(fuzz_seeds()))
    pack(["in.vtu", "polyhedra.vtu"])
    run("export", "cgns", "out", "-o", "files")
    for path in Path("files/train").glob("*.cgns"):
        # Debian's library is of version 3.4, which has the same layout and refuses later numbers.
        with h5py.File(shutil.copy(path, "older.cgns"), "r+") as file:
            file["CGNSLibraryVersion/ data"][0] = 3.4
        checked = subprocess.run(
            ["cgnscheck", "older.cgns"], capture_output=True, text=True, check=False
        )
        assert "checking complete" in checked.stdout, checked.stdout + checked.stderr
        assert "ERROR" not in checked.stdout, checked.stdout
    pack("files", "again")
    assert list(map(contents, samples("again"))) == list(map(contents, samples()))


def test_field_data_gives_the_time_and_columns():
    for i in range(3):
        values = {"TimeValue": np.float64([i / 4]), "mach": np.float64([0.7])}
        write(f"runs/a/step_{i + 9}.vtu", square(i, field_data=values))
        write(f"runs/b/step_{i + 9}.vtu", square(i))
    with pytest.warns(UserWarning, match="files of b state no times"):
        pack("runs")
    assert [sample.times for sample in samples()] == [[0, 0.25, 0.5], [9, 10, 11]]
    assert ss.open("out").to_arrow()["mach"].to_pylist() == [0.7, None]


def test_a_series_is_one_sample_and_its_files_are_none():
    for name, i in itertools.product("ab", range(3)):
        write(f"runs/data/{name}{i}.vtu", square(i))
    write("runs/alone.vtu", square(7))
    entries = [{"timestep": 2 - i / 2, "file": f"data\\a{i}.vtu"} for i in range(3)]
    write_series("runs/run1.pvd", *entries)
    parts = [{"timestep": 0, "part": i, "file": f"../data/b{i}.vtu"} for i in range(3)]
    write_series("runs/later/run2.pvd", *parts)
    pack("runs")
    assert ids() == ["alone.vtu", "run1.pvd", "later"]
    _, series, zones = samples()
    assert (series.times, series.field("u")[:, 0].tolist()) == ([1, 1.5, 2], [2, 1, 0])
    assert [zones.field(f"{zone}/*/u", 0)[0] for zone in ("Zone", "Zone_1", "Zone_2")] == [0, 1, 2]
    write("runs.csv", "path,speed\nruns/run1.pvd,1\nruns/later,2\n")
    pack("runs.csv", "listed")
    assert list(map(contents, samples("listed"))) == [contents(series), contents(zones)]


def test_an_append_adds_new_series_and_notices_a_changed_step():
    def write_run(name, value):
        write(f"runs/{name}_0.vtu", square(value))
        write_series(f"runs/{name}.pvd", {"timestep": 1, "file": f"{name}_0.vtu"})

    write_run("b", 1)
    write_run("c", 2)
    pack("runs")
    before = files()
    pack("runs", append=True)
    assert files() == before
    write_run("a", 3)
    pack("runs", append=True)
    assert ids() == ["b.pvd", "c.pvd", "a.pvd"]
    write("runs/b_0.vtu", square(9))
    with pytest.raises(ss.ConflictError, match=r"b\.pvd"):
        pack("runs", append=True)


def test_pieces_are_joined_without_their_ghost_cells():
    def part(first, ghosts):
        x = np.arange(first, first + 4.0)
        marks = {"vtkGhostType": np.uint8(ghosts), "n": np.arange(first, first + 3)}
        return piece(np.outer(x, [1, 0, 0]), [(3, [i, i + 1]) for i in range(3)], {"x": x}, marks)

    parts = part(0, [0, 0, 1]), piece(np.zeros((0, 3)), []), part(1, [1, 0, 0])
    write("in/joined.vtu", vtu(*parts))
    sources = "".join(f'<Piece Source="parts/{i}.vtu"/>' for i in range(3))
    kind = "PUnstructuredGrid"
    write("in/listed.pvtu", f'<VTKFile type="{kind}"><{kind}>{sources}</{kind}></VTKFile>')
    for i, one in enumerate(parts):
        write(f"in/parts/{i}.vtu", vtu(one, form="raw"))
    batch = graph_of("in")
    assert batch["n"].tolist() == [0, 1, 2, 3] * 2
    assert batch["x"].tolist() == batch["pos"][:, 0].tolist() == [0, 1, 2, 2, 3, 4] * 2
    assert batch["x"][batch["cell_index"][1]].tolist() == [0, 1, 1, 2, 2, 3, 3, 4] * 2
    assert graph_of("in/parts/0.vtu")["vtkGhostType"].tolist() == [0, 0, 1]


def test_strips_and_lines_of_several_segments_are_split():
    write(
        "strip.vtu", vtu(piece(POINTS, [(6, range(5)), (8, range(5, 9))], (), {"p": np.r_[1, 2]}))
    )
    pack("strip.vtu")
    expected = [5, 1, 2, 3, 5, 3, 2, 4, 5, 3, 4, 5, 7, 6, 7, 9, 8]
    assert samples()[0].field("ElementConnectivity", 0).tolist() == expected
    assert samples()[0].field("p", 0).tolist() == [1, 1, 1, 2]


def test_polyhedra_of_the_older_layout_share_their_faces():
    def faces(a, b, c, d):
        return [np.array(face) for face in ([a, c, b], [a, b, d], [b, c, d], [c, a, d])]

    cells = [("polyhedron4", [faces(0, 1, 2, 3), faces(0, 2, 1, 4)])]
    meshio.write("cells.vtu", meshio.Mesh(POINTS[:5], cells))
    batch = graph_of("cells.vtu")
    expected = edges_of_cells([(TETRA, [1, 2, 3, 4]), (TETRA, [1, 3, 2, 5])])
    assert_array_equal(batch["edge_index"], expected)
    assert samples()[0].field("*NFACE_n/ElementConnectivity", 0).tolist() == [
        1,
        2,
        3,
        4,
        -1,
        5,
        6,
        7,
    ]


def test_a_column_may_hold_a_files_bytes_and_cgns_files_keep_their_place():
    pack(pa.table({"sample": [square(4)]}), "held")
    assert samples("held")[0].field("u", 0).tolist() == [4] * 4
    for i in range(2):
        save(f"runs/a/step{i}.cgns", step(0, i))
    write("runs/a/step0.vtu", square())
    write("runs/a/skin.vtu", square())
    with pytest.warns(UserWarning, match="have the name of a CGNS file"):
        pack("runs")
    assert ids() == ["a", "a/skin.vtu"]


BOMB = vtu(piece(POINTS, []), form="raw", compressor="ZLib").replace(
    b"_" + np.uint32([15, 48]).tobytes(), b"_" + np.uint32([15, 2**31]).tobytes()
)


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        (square()[:200], "not a whole VTK XML file"),
        (square(form="raw")[:-60], "cut off"),
        (square().replace(b"0 2 3<", b"0 2 4<"), "names point 4"),
        (square().replace(b">3 6<", b">0 3<"), "offsets do not ascend"),
        (square().replace(b">5 5<", b">5 9<"), "type 9 with 3 points"),
        (square(1).replace(b"1.0 1.0<", b"1,0<"), "'1,0' is not a number"),
        (square(1).replace(b"1.0 1.0<", b"1.0<"), "'u' of its PointData: it has 3 values"),
        (square(form="binary", compressor="ZLib").replace(b"ZLib", b"LZMA"), "vtkLZMA"),
        (square().replace(b"UnstructuredGrid", b"PolyData"), "VTK's PolyData"),
        (BOMB, "1100 times its size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_a_reject_with_its_cause(damaged, reason):
    write("in/bad.vtu", damaged)
    write("in/good.vtu", square())
    pack("in", max_rejects=1)
    [reject] = rejects()
    assert reason in reject["reason"]
    assert (reject["path"], ids()) == ("bad.vtu", ["good.vtu"])


def test_a_series_that_cannot_be_read_is_a_reject_with_its_cause():
    write("in/good.vtu", square())
    write_series("in/a.pvd", {"timestep": 0, "file": "gone.vtu"})
    write_series("in/b.pvd", *({"timestep": 0, "file": f"{i}.vtu"} for i in range(2)))
    pack("in", max_rejects=2)
    first, second = (reject["reason"] for reject in rejects())
    assert "gone.vtu, which does not exist" in first
    assert "one timestep and part" in second


def vtk_grid(kind, order=1):
    sources = pytest.importorskip("vtkmodules.vtkFiltersSources")
    source = sources.vtkCellTypeSource()
    source.SetCellType(kind)
    source.SetCellOrder(order)
    source.SetBlocksDimensions(2, 1, 1)
    source.Update()
    return source.GetOutput()


def write_with_vtk(grid, path, mode=2):
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    writer = vtkXMLUnstructuredGridWriter()
    writer.SetInputData(grid)
    writer.SetFileName(path)
    writer.SetDataMode(mode % 3)
    writer.SetEncodeAppendedData(mode % 2)
    writer.SetCompressorType(mode // 3 % 3)
    writer.SetByteOrder(mode // 2 % 2)
    writer.Write()


def cells_of(grid):
    """The places of each cell's points, in VTK's order."""
    cells = (grid.GetCell(i).GetPoints() for i in range(grid.GetNumberOfCells()))
    return [[cell.GetPoint(i) for i in range(cell.GetNumberOfPoints())] for cell in cells]


LINEAR = [(kind, 1) for kind in (3, 5, 9, 10, 12, 13, 14)]
QUADRATIC = [(kind, 2) for kind in (21, 22, 23, 24, 25, 26, 29)]
LAGRANGE = [(69, 2), (69, 3), (70, 2), (70, 3), (71, 2), (71, 3), (72, 2)]


@pytest.mark.parametrize(("mode", "cell"), list(enumerate(LINEAR + QUADRATIC + LAGRANGE)), ids=str)
def test_vtk_reads_an_export_with_the_nodes_of_each_cell_as_it_wrote_them(mode, cell):
    grid = vtk_grid(*cell)
    from vtkmodules.vtkIOCGNSReader import vtkCGNSReader

    write_with_vtk(grid, "in.vtu", mode)
    pack("in.vtu")
    ss.export_cgns("out", "files")
    reader = vtkCGNSReader()
    reader.SetFileName("files/train/sample_000000000.cgns")
    reader.Update()
    assert cells_of(reader.GetOutput().GetBlock(0).GetBlock(0)) == cells_of(grid)


@pytest.mark.parametrize("cell", [(42, 1), (24, 2), (25, 2), (26, 2), (27, 2), (68, 4)], ids=str)
def test_graphs_have_the_edges_of_vtks_cells(cell):
    grid = vtk_grid(*cell)
    write_with_vtk(grid, "in.vtu")
    expected = set()
    for i in range(grid.GetNumberOfCells()):
        one = grid.GetCell(i)
        for k in range(one.GetNumberOfEdges() or 1):
            edge = one.GetEdge(k) if one.GetNumberOfEdges() else one
            first, last, *within = map(edge.GetPointId, range(edge.GetNumberOfPoints()))
            expected |= set(map(frozenset, itertools.pairwise([first, *within, last])))
    assert set(map(frozenset, graph_of("in.vtu")["edge_index"].T.tolist())) == expected


def test_a_quartic_quadrilaterals_nodes_go_round_as_in_cgns():
    write_with_vtk(vtk_grid(70, 4), "in.vtu")
    pos = graph_of("in.vtu")["pos"]
    nodes = samples()[0].field("ElementConnectivity", 0)[:25] - 1
    found = " ".join(f"{x:.0f}{y:.0f}" for x, y, _ in 4 * pos[nodes])
    assert found == "00 40 44 04 10 20 30 41 42 43 34 24 14 03 02 01 11 21 31 32 33 23 13 12 22"


@pytest.mark.parametrize("mode", [0, 1, 5])
def test_texts_and_bits_are_kept(mode):
    grid = vtk_grid(9)
    from vtkmodules.vtkCommonCore import vtkBitArray, vtkStringArray

    for kind, name, values, data in [
        (vtkStringArray, "solver", ["élan"], grid.GetFieldData()),
        (vtkStringArray, "part", ["left", "right"], grid.GetCellData()),
        (vtkBitArray, "solid", [0, 1], grid.GetCellData()),
    ]:
        array = kind()
        array.SetName(name)
        for value in values:
            array.InsertNextValue(value)
        data.AddArray(array)
    write_with_vtk(grid, "in.vtu", mode)
    pack("in.vtu")
    [row] = ss.open("out")
    assert (row["solver"], row["sample"].field("solid", 0).tolist()) == ("élan", [0, 1])
    assert row["sample"].field("part", 0).tobytes("F").split() == [b"left", b"right"]


def test_field_data_that_differs_between_parts_is_all_kept():
    for i in range(2):
        values = {"mach": np.float64([0.7]), "mass": np.float64([10 + i])}
        write(f"part{i}.vtu", square(field_data=values))
    write_series("run.pvd", *({"timestep": 0, "part": i, "file": f"part{i}.vtu"} for i in range(2)))
    pack("run.pvd")
    row = ss.open("out").remove_columns(["id", "sample"])[0]
    assert row == {"mach": 0.7, "mass": 10, "mass_file1": 11}
