"""Writes VTK's XML files in the forms that meshio does not."""

import base64
import zlib

import numpy as np
import pyarrow as pa
from support import write

COMPRESSORS = {"ZLib": zlib.compress, "LZ4": lambda b: pa.compress(b, "lz4_raw", asbytes=True)}


def piece(points, cells, point_data=(), cell_data=(), **more_cells):
    """`cells` has pairs of VTK's type and the points."""
    lists = {
        "connectivity": np.int64([point for _, points in cells for point in points]),
        "offsets": np.cumsum([len(points) for _, points in cells], dtype="i4"),
        "types": np.uint8([kind for kind, _ in cells]),
    }
    return {
        "Points": {"Points": np.asarray(points)},
        "Cells": lists | {name: np.int64(values) for name, values in more_cells.items()},
        "PointData": dict(point_data),
        "CellData": dict(cell_data),
    }


def vtu(*pieces, form="ascii", compressor=None, header="u4", order="<", field_data=()):
    """`form` is ascii, binary, or the encoding of appended data: raw or base64."""
    appended = bytearray()

    def encoded(values):
        plain = values.astype(values.dtype.newbyteorder(order)).tobytes()
        blocks, sizes = [plain], [len(plain)]
        if compressor:
            blocks = [COMPRESSORS[compressor](plain[i : i + 48]) for i in range(0, len(plain), 48)]
            sizes = [len(blocks), 48, len(plain) % 48, *map(len, blocks)]
        parts = np.array(sizes, order + header).tobytes(), b"".join(blocks)
        return b"".join(parts if form == "raw" else map(base64.b64encode, parts))

    def array(name, values):
        kind = values.dtype.name.title().replace("Uint", "UInt")
        width = values.shape[1] if values.ndim > 1 else 1
        start = f'<DataArray type="{kind}" Name="{name}" NumberOfComponents="{width}" format='
        if form == "ascii":
            return f'{start}"ascii">{" ".join(map(str, values.flat))}</DataArray>'
        if form == "binary":
            return f'{start}"binary">\n{encoded(values).decode()}\n</DataArray>'
        offset = len(appended)
        appended.extend(encoded(values))
        return f'{start}"appended" offset="{offset}"/>'

    def element(tag, arrays):
        return f"<{tag}>{''.join(array(*one) for one in dict(arrays).items())}</{tag}>"

    body = element("FieldData", field_data)
    for one in pieces:
        points, cells = len(one["Points"]["Points"]), len(one["Cells"]["types"])
        body += f'<Piece NumberOfPoints="{points}" NumberOfCells="{cells}">'
        body += "".join(element(*part) for part in one.items()) + "</Piece>"
    text = (
        f'<VTKFile type="UnstructuredGrid" version="1.0" header_type="UInt{8 * int(header[1])}" '
        f'byte_order="{"Big" if order == ">" else "Little"}Endian"'
        + (f' compressor="vtk{compressor}DataCompressor"' if compressor else "")
        + f"><UnstructuredGrid>{body}</UnstructuredGrid>"
    ).encode()
    if form in ("raw", "base64"):
        text += f'<AppendedData encoding="{form}">\n_'.encode() + appended + b"\n</AppendedData>"
    return text + b"</VTKFile>"


def square(value=0.0, **options):
    """Two triangles, with `u` on their points."""
    points = np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    cells = [(5, [0, 1, 2]), (5, [0, 2, 3])]
    return vtu(piece(points, cells, {"u": np.full(4, float(value))}), **options)


def write_series(path, *entries):
    """Each entry has the attributes of a DataSet."""
    lines = ["<DataSet " + " ".join(f'{k}="{v}"' for k, v in e.items()) + "/>" for e in entries]
    body = f"<Collection>{''.join(lines)}</Collection>"
    return write(path, f'<?xml version="1.0"?><VTKFile type="Collection">{body}</VTKFile>')


def fuzz_seeds():
    points = np.eye(4, 3, dtype="f4")
    faces = [4, 3, 0, 1, 2, 3, 0, 1, 3, 3, 1, 2, 3, 3, 0, 2, 3]
    cells = [(10, [0, 1, 2, 3]), (42, [0, 1, 2, 3]), (7, [0, 1, 2]), (5, [1, 2, 3]), (4, [0, 1, 2])]
    ghosts = {"vtkGhostType": np.uint8([1, 0, 0, 0, 0])}
    one = piece(points, cells, {"v": points}, ghosts, faces=faces, faceoffsets=[-1, 17, -1, -1, -1])
    yield vtu(one, one, field_data={"TimeValue": np.ones(1), "mach": np.ones(1)})
    yield vtu(one, form="binary", compressor="ZLib")
    yield square(form="raw", header="u8", order=">")
    yield square(form="base64", compressor="LZ4")
