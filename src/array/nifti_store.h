#pragma once

#include "array/containers.h"

namespace shardsmith {

/// For a .nii file, or the .hdr or .img of a pair, each of them gzipped or not.
bool is_nifti(const ArrayLocation& place);
ArrayStorePtr nifti_store(const ArrayLocation& place);

/// Whether the file is the .img of a pair, whose .hdr stands for both.
bool is_nifti_values(const std::string& path);

}  // namespace shardsmith
