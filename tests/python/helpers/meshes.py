"""Meshes for the tests, as CGNS trees, and their edges as plain Python finds them."""

import itertools

import numpy as np
import shardsmith as ss
from trees import node, pack, root

BAR, TRI, QUAD, TETRA, PYRA, PENTA, HEXA, MIXED, NGON, NFACE = 3, 5, 7, 10, 12, 14, 17, 20, 22, 23

# Each face goes round, and counts from 1 as the CGNS standard does.
FACES = {
    BAR: ["12"],
    TRI: ["123"],
    QUAD: ["1234"],
    TETRA: ["132", "124", "234", "314"],
    PYRA: ["1432", "125", "235", "345", "415"],
    PENTA: ["1254", "2365", "3146", "132", "456"],
    HEXA: ["1432", "1265", "2376", "3487", "1584", "5678"],
}
CORNERS = {kind: int(max("".join(faces))) for kind, faces in FACES.items()}


def faces_of(kind, nodes):
    return [[nodes[int(corner) - 1] for corner in face] for face in FACES[kind]]


def both_ways(pairs):
    """As an edge_index."""
    pairs = {(int(a), int(b)) for a, b in pairs if a != b}
    return np.array(sorted(pairs | {(b, a) for a, b in pairs}), np.int64).reshape(-1, 2).T


def edges_of_faces(faces):
    return both_ways((a - 1, b - 1) for f in faces for a, b in zip(f, [*f[1:], f[0]], strict=True))


def edges_of_cells(cells):
    return edges_of_faces(face for kind, nodes in cells for face in faces_of(kind, nodes))


def random_cells(random, points, kinds, count):
    return [
        (kind, (random.permutation(points)[: CORNERS[kind]] + 1).tolist())
        for kind in random.choice(kinds, count).tolist()
    ]


def section(name, kind, lists, first=1, old=False, dtype="i4"):
    """For MIXED, each list starts with its type. `old` is the layout before ElementStartOffset."""
    if old and kind in (NGON, NFACE):
        lists = [[len(one), *one] for one in lists]
    children = [
        node("ElementRange", np.array([first, first + len(lists) - 1], dtype), "IndexRange_t"),
        node("ElementConnectivity", np.array([n for one in lists for n in one], dtype)),
    ]
    if kind in (MIXED, NGON, NFACE) and not old:
        offsets = np.cumsum([0, *map(len, lists)]).astype(dtype)
        children.append(node("ElementStartOffset", offsets))
    return node(name, np.int32([kind, 0]), "Elements_t", children)


def mixed(cells, name="Mixed", **options):
    return section(name, MIXED, [[kind, *nodes] for kind, nodes in cells], **options)


def arrays(name, label, values, location=None, rind=None):
    children = [node(key, value) for key, value in values.items()]
    if location:
        children.append(node("GridLocation", location, "GridLocation_t"))
    if rind:
        children.append(node("Rind", np.int32(rind), "Rind_t"))
    return node(name, None, label, children)


def on_vertices(name="Nodes", rind=None, **values):
    return arrays(name, "FlowSolution_t", values, None, rind)


def on_cells(name="Cells", rind=None, **values):
    return arrays(name, "FlowSolution_t", values, "CellCenter", rind)


def grid(coordinates, name="GridCoordinates", rind=None):
    axes = {"Coordinate" + axis: values for axis, values in zip("XYZ", coordinates, strict=False)}
    return arrays(name, "GridCoordinates_t", axes, None, rind)


def unstructured(pos, cells, *children, name="Zone"):
    kind = node("ZoneType", "Unstructured", "ZoneType_t")
    return node(name, np.int32([[len(pos), cells, 0]]), "Zone_t", [kind, grid(pos.T), *children])


def structured(shape, *children, name="Block", rind=None):
    """Each vertex lies at its indices."""
    planes = np.reshape(rind or [0, 0] * len(shape), (-1, 2))
    axes = [np.arange(-low, n + high, 1.0) for n, (low, high) in zip(shape, planes, strict=True)]
    parts = [
        node("ZoneType", "Structured", "ZoneType_t"),
        grid(np.meshgrid(*axes, indexing="ij"), rind=rind),
    ]
    return node(name, np.int32([[n, n - 1, 0] for n in shape]), "Zone_t", [*parts, *children])


def grid_edges(shape):
    number = np.arange(np.prod(shape)).reshape(shape, order="F")
    lines = [np.moveaxis(number, axis, 0) for axis in range(len(shape))]
    return both_ways(
        itertools.chain(*(zip(one[:-1].flat, one[1:].flat, strict=True) for one in lines))
    )


def boundary(name, kind, location=None, family=None, **point_set):
    [(key, indices)] = point_set.items()
    label = "IndexRange_t" if key.endswith("Range") else "IndexArray_t"
    children = [node(key, np.atleast_2d(np.int32(indices)), label)]
    if location:
        children.append(node("GridLocation", location, "GridLocation_t"))
    if family:
        children.append(node("FamilyName", family, "FamilyName_t"))
    return node(name, kind, "BC_t", children)


def boundaries(*each):
    return node("ZoneBC", None, "ZoneBC_t", each)


def base(*children, name="Base", dimensions=(3, 3)):
    return node(name, np.int32(dimensions), "CGNSBase_t", children)


def globals_base(**values):
    children = [node(k, v if isinstance(v, str) else np.atleast_1d(v)) for k, v in values.items()]
    return base(*children, name="Global", dimensions=(1, 1))


def tree(*children):
    return root(base(*children))


def triangles(seed, *children, points=None, name="Zone"):
    """A zone with a field `u`, and what a graph of it has."""
    random = np.random.default_rng(seed)
    points = points or int(random.integers(10, 40))
    cells = random_cells(random, points, [TRI], points)
    pos, u = random.random((points, 2)), random.random(points)
    elements = section("Triangles", TRI, [nodes for _, nodes in cells])
    zone = unstructured(pos, points, elements, on_vertices(u=u), *children, name=name)
    return zone, {"pos": pos, "u": u, "edge_index": edges_of_cells(cells)}


def one_batch(inputs, **options):
    """Packs the samples, and loads them all in order."""
    pack(inputs, overwrite=True)
    dataset = ss.open("out")
    [batch] = ss.Loader(dataset, len(dataset), shuffle=False, **options)
    return batch


def graph_of(*trees, **options):
    return one_batch(list(trees), graph=True, **options)
