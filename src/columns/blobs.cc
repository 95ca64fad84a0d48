#include "columns/blobs.h"

#include <arrow/util/key_value_metadata.h>

#include <utility>

#include "shardsmith/array.h"

namespace shardsmith {
namespace {

constexpr const char* kKey = "shardsmith.blob";
constexpr size_t kChecksumDigits = 32;

}  // namespace

FieldPtr array_field(std::string name) {
  return arrow::field(std::move(name), arrow::utf8(), arrow::key_value_metadata({kKey}, {"array"}));
}

bool holds_arrays(const arrow::Field& field) {
  return field.HasMetadata() && field.type()->id() == arrow::Type::STRING &&
         field.metadata()->Get(kKey).ValueOr("") == "array";
}

std::string blob_path(std::string_view checksum) {
  return fmt::format("blobs/{}/{}.b2nd", checksum.substr(0, 2), checksum);
}

std::string checksum_of_blob(std::string_view path) {
  const std::string_view checksum = path.substr(path.rfind('/') + 1, kChecksumDigits);
  const bool is_blob = checksum.size() == kChecksumDigits && path == blob_path(checksum) &&
                       checksum.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_blob ? std::string(checksum) : "";
}

}  // namespace shardsmith
