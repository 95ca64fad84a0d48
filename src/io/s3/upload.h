#pragma once

#include "io/s3/object.h"

namespace shardsmith::io::s3 {

/// A large one goes in parts, in parallel. Each part is tried again by itself, and an upload that
/// is given up is aborted.
void upload(const Object& target, const std::shared_ptr<arrow::Buffer>& contents);

/// In one request. Returns false if the store has such an object already. A store that ignores the
/// condition replaces it.
bool upload_if_absent(const Object& target, const std::shared_ptr<arrow::Buffer>& contents);

/// Within the store, and in parts if it is large. Returns false if the store does not copy.
bool copy_within(const Object& source, const Status& known, const Object& target);

}  // namespace shardsmith::io::s3
