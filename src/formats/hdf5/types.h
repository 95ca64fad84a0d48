#pragma once

// NumPy's types and values in libhdf5's terms, by h5py's conventions. The caller holds the lock.

#include "formats/hdf5/library.h"
#include "formats/numpy/dtype.h"

namespace shardsmith::hdf5 {

/// Throws UsageError for one that HDF5 lacks.
Id make_type(const Dtype& dtype);

Id make_space(const Shape& shape);

void write_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape,
                     const void* values);
/// NetCDF's bookkeeping is left out.
void write_attributes(hid_t object, Attributes attributes);

}  // namespace shardsmith::hdf5
