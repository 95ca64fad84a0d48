"""CGNS/Python trees for the tests, and other programs' ways to read and write them."""

from pathlib import Path

import CGNS.MAP
import h5py
import numpy as np
import shardsmith as ss


def node(name, value=None, label="DataArray_t", children=()):
    if isinstance(value, str):
        value = np.frombuffer(value.encode(), "S1")
    return [name, None if value is None else np.asarray(value), list(children), label]


def root(*bases):
    version = node("CGNSLibraryVersion", np.float32([4.0]), "CGNSLibraryVersion_t")
    return ["CGNSTree", None, [version, *bases], "CGNSTree_t"]


def clock(*times, name="Time", extra=()):
    values = [
        node("IterationValues", np.ones(len(times), np.int32)),
        node("TimeValues", np.float64(times)),
    ]
    return node(name, np.int32([len(times)]), "BaseIterativeData_t", [*values, *extra])


def solution(name="VertexFields", **fields):
    arrays = [node(key, value) for key, value in fields.items()]
    return node(
        name, None, "FlowSolution_t", [node("GridLocation", "Vertex", "GridLocation_t"), *arrays]
    )


def zone(*children, mesh=0, points=50):
    random = np.random.default_rng(mesh)
    grid = [node("Coordinate" + axis, random.random(points)) for axis in "XY"]
    cells = points - 2
    elements = [
        node("ElementRange", np.int64([1, cells]), "IndexRange_t"),
        node("ElementConnectivity", random.integers(1, points + 1, 3 * cells)),
    ]
    parts = [
        node("ZoneType", "Unstructured", "ZoneType_t"),
        node("GridCoordinates", None, "GridCoordinates_t", grid),
        node("Elements_TRI_3", np.int32([5, 0]), "Elements_t", elements),
    ]
    return node("Zone", np.int64([[points, cells, 0]]), "Zone_t", [*parts, *children])


def base(*children):
    return node("Base_2_2", np.int32([2, 2]), "CGNSBase_t", children)


def pressure(seed, time, points=50):
    return np.random.default_rng([seed, int(time * 100)]).normal(size=points)


def step(seed=0, time=0.0, mesh=0, points=50, timed=True, **fields):
    """A tree as PLAID builds one."""
    values = solution(pressure=pressure(seed, time, points), **fields)
    return root(base(zone(values, mesh=mesh, points=points), *[clock(time)] * timed))


def run_of(seed, times=(0.0, 0.5, 1.0), **options):
    return {time: step(seed, time, **options) for time in times}


def listing(tree, ordered=True, path=""):
    """All that a tree holds, in a form that == compares bit for bit."""
    name, value, children, label = tree
    path = f"{path}/{name}"
    held = None if value is None else (value.dtype.str, value.shape, value.tobytes("F"))
    children = children if ordered else sorted(children, key=lambda child: child[0])
    return [(path, label, held), *(x for child in children for x in listing(child, ordered, path))]


def contents(sample, ordered=True):
    if isinstance(sample, ss.Sample):
        sample = {time: sample.tree(time) for time in sample.times}
    return {time: listing(tree, ordered) for time, tree in sample.items()}


def plain_row(row):
    """With its samples and arrays read, so that == compares their values."""

    def plain(value):
        if isinstance(value, ss.Sample):
            return contents(value)
        return value[...].tolist() if isinstance(value, ss.Array) else value

    return {name: plain(value) for name, value in row.items()}


def samples(folder="out", split=None):
    return list(ss.open(folder, split=split)["sample"])


def pack(inputs, folder="out", **options):
    return ss.pack_cgns(inputs, folder, quiet=True, no_sync=True, **options)


def save(path, tree, links=()):
    """Writes with pyCGNS."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    CGNS.MAP.save(str(path), tree, links=list(links))
    return str(path)


def load(path):
    return CGNS.MAP.load(str(path))[0]


def load_with_h5py(path):
    def text(group, name):
        return group.attrs[name].split(b"\0")[0].decode()

    def children(group):
        return [read(group[name]) for name in group if not name.startswith(" ")]

    def read(group):
        name = text(group, "name")
        while text(group, "type") == "LK":
            group = group[" link"]
        value = group[" data"][...].T if " data" in group else None
        if value is not None and text(group, "type") == "C1":
            value = value.view("S1")
        return [name, value, children(group), text(group, "label")]

    with h5py.File(path) as file:
        return ["CGNSTree", None, children(file["/"]), "CGNSTree_t"]
