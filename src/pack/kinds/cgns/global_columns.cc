#include "pack/kinds/cgns/global_columns.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/text.h"
#include "pack/kinds/shared.h"
#include "simulation/mesh/globals.h"
#include "simulation/tree_schema.h"

namespace shardsmith {
namespace {

bool is_text_global(const StoredNode& node) {
  return node.dtype == "|S1" && node.shape.size() == 1;
}

// Null for a value that is neither one number nor a short text.
DataPtr column_of_global(const StoredNode& node) {
  if (node.is_in_file()) return nullptr;
  if (is_text_global(node)) return is_utf8(node.data) ? one_text(node.data) : nullptr;
  for (const auto& [dtype, type] :
       {std::pair("<f8", arrow::float64()), std::pair("<f4", arrow::float32()),
        std::pair("<i8", arrow::int64()), std::pair("<i4", arrow::int32()),
        std::pair("<u4", arrow::uint32()), std::pair("<u8", arrow::uint64())}) {
    if (node.dtype != dtype || volume(node.shape) != 1) continue;
    return arrow::ArrayData::Make(type, 1, {nullptr, arrow::Buffer::FromString(node.data)}, 0);
  }
  return nullptr;
}

}  // namespace

GlobalColumns::GlobalColumns(const RecipeContext& context) : warnings_(context.warnings) {
  if (context.kept == nullptr) return;
  const Manifest& earlier = context.kept->manifest;
  for (const PathInfo& path : TreeSchema::parse(earlier.trees).describe().paths) {
    if (cgns::parent_path(path.path) != "Global") continue;
    const std::string name = path.path.substr(path.path.find('/') + 1);
    if (!earlier.schema->GetFieldByName(name)) passed_over_.insert(name);
  }
  for (const ColumnGroup& group : earlier.added) {
    for (const FieldPtr& field : group.schema->fields()) passed_over_.insert(field->name());
  }
}

void GlobalColumns::add(const StoredSample& sample, Columns& row) {
  // A sample has a path once for each of its values.
  std::map<std::string_view, int> values;
  for (const StoredNode& node : sample.nodes) {
    if (mesh::is_plaid_global(node)) ++values[node.path];
  }
  for (const StoredNode& node : sample.nodes) {
    if (!mesh::is_plaid_global(node)) continue;
    const std::string name(mesh::name_of(node));
    const DataPtr column = column_of_global(node);
    if (!column || passed_over_.contains(name) || is_one_of(name, {"sample", "sample_times"}) ||
        std::ranges::count(row.fields, name, &arrow::Field::name) > 0 || values[node.path] > 1) {
      continue;
    }
    if (is_text_.emplace(name, is_text_global(node)).first->second == is_text_global(node)) {
      row.add(name, column);
    } else {
      warnings_.add(fmt::format(
          "'{}' is a number in some samples and text in others, so its column has nulls",
          printable(node.path)));
    }
  }
}

}  // namespace shardsmith
