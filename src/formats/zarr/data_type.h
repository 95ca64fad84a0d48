#pragma once

// Data types, and single values of them, as metadata spells them.

#include <optional>
#include <string>

#include "formats/numpy/dtype.h"
#include "formats/zarr/document.h"

namespace shardsmith::zarr {

/// Both throw DataError, which names a type that we lack. Those of Zarr 3 are little-endian.
Dtype dtype_of_version_2(const Document& value);
Dtype dtype_of_version_3(const Document& value);

/// The bytes of the item that a `fill_value` spells, or nothing if it is not of this type.
std::optional<std::string> item_of(const Document& value, const Dtype& dtype);

/// The same for the attribute _FillValue of Zarr 3, in which xarray spells a float as a double's
/// bytes in base64.
std::optional<std::string> item_of_attribute(const Document& value, const Dtype& dtype);

}  // namespace shardsmith::zarr
