"""HDF5 files with each structure of the format, written by h5py's own libhdf5."""

import ctypes

import h5py
import numpy as np

VERSIONS = ["earliest", "v18", "v110", "v112", "v114", "v200", "latest"]
# It reaches the functions that h5py does not wrap.
LIBRARY = ctypes.CDLL(h5py.defs.__file__)


def call(name, properties, *arguments):
    assert getattr(LIBRARY, name)(ctypes.c_int64(properties.id), *arguments) >= 0


def new_file(path, version, widths=(8, 8), shared=False, small_nodes=False, cache_image=False):
    creation = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    creation.set_sizes(*widths)
    if shared:
        call("H5Pset_shared_mesg_nindexes", creation, 2)
        # Dataspaces and types in one index; fill values, filters and attributes in the other.
        call("H5Pset_shared_mesg_index", creation, 0, 1 << 1 | 1 << 3, 1)
        call("H5Pset_shared_mesg_index", creation, 1, 1 << 5 | 1 << 11 | 1 << 12, 1)
    if small_nodes:
        call("H5Pset_sym_k", creation, 2, 1)
        call("H5Pset_istore_k", creation, 2)
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(getattr(h5py.h5f, f"LIBVER_{version.upper()}"), h5py.h5f.LIBVER_LATEST)
    if cache_image:
        call("H5Pset_mdc_image_config", access, (ctypes.c_int * 3)(1, 1, -1))
    return h5py.File(h5py.h5f.create(path.encode(), fcpl=creation, fapl=access))


def dataset_properties(layout=None, early=False, plain_edges=False):
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if layout is not None:
        properties.set_layout(layout)
    if early:
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    if plain_edges:
        properties.set_chunk((1, 1))
        call("H5Pset_chunk_opts", properties, 2)
    return properties


def compressed_group(file, name):
    properties = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
    call("H5Pset_deflate", properties, 1)
    return h5py.Group(h5py.h5g.create(file.id, name.encode(), gcpl=properties))


def add_layouts(file, shape=(7, 9)):
    """Every layout and, in a new file, every index of chunks, with and without a filter."""
    values = np.arange(np.prod(shape), dtype="i2").reshape(shape)
    limits = {"fixed": (20, 30), "rows": (None, 30), "columns": (20, None), "both": (None, None)}
    for gzip in (None, "gzip"):
        file.create_dataset(f"single {gzip}", data=values, chunks=shape, compression=gzip)
        for name, limit in limits.items():
            options = {"chunks": (2, 4), "maxshape": limit, "compression": gzip, "fillvalue": -7}
            file.create_dataset(f"{name} {gzip}", shape, "i2", **options)[2:] = values[2:]
            file.create_dataset(f"unwritten {name} {gzip}", shape, "i2", **options)
    early = dataset_properties(early=True)
    file.create_dataset("implicit", data=values, chunks=(2, 4), maxshape=(20, 30), dcpl=early)
    edges = dataset_properties(plain_edges=True)
    file.create_dataset("plain edges", data=values, chunks=(2, 4), compression="gzip", dcpl=edges)
    file.create_dataset("compact", data=values, dcpl=dataset_properties(h5py.h5d.COMPACT))
    file.create_dataset("unwritten", shape, "f4", fillvalue=2.5)
    file["contiguous"], file["scalar"], file["empty"] = values, 1.5, values[:0]


def add_types(file):
    record = [("flag", "?"), ("a long name", ">f4", (2, 3)), ("inner", [("z", "c8"), ("s", "S3")])]
    file["named"] = np.dtype(record)
    rng = np.random.default_rng(0)
    for i, dtype in enumerate(["?", ">u8", "f2", "g", ">c16", "S5", "V3", record, file["named"]]):
        plain = np.dtype(getattr(dtype, "dtype", dtype))
        values = rng.integers(2, size=4 * plain.itemsize, dtype="u1").view(plain)
        dataset = file.create_dataset(f"types/{i}", data=values, dtype=dtype)
        if plain.kind != "S":
            dataset.attrs.create("same", values, dtype=dtype)


def add_attributes(file, count=12):
    dataset = file.create_dataset("attributed", data=[1])
    dataset.attrs.update({f"n{i}": np.arange(i % 5 + 1) for i in range(count)})
    dataset.attrs.update(
        {"flag": True, "text": "é", "texts": ["a", "", "bc"], "wide": np.ones(600)}
    )


def add_groups(file, count=12):
    for group in (file.create_group("many"), file.create_group("ordered", track_order=True)):
        for i in range(count):
            group[f"é{i * 7919 % 10_007}"] = i
    file["many/loop"], file["many/soft"] = file["/"], h5py.SoftLink("./loop/ordered")


def add_virtual(file):
    source = h5py.VirtualSource(file.create_dataset("source", data=np.arange(24).reshape(4, 6)))
    layout = h5py.VirtualLayout((5, 2, 6), "i8")
    layout[0], layout[1, :, ::2], layout[[2, 4]] = source[::2], source[0], source
    file.create_virtual_dataset("virtual", layout, fillvalue=-1)


def add_everything(file):
    for add in (add_layouts, add_types, add_attributes, add_groups, add_virtual):
        add(file)
