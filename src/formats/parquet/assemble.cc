// Levels to nested arrays. For a field, a level is a slot unless an ancestor list is empty or null
// there (its definition is too low), or it continues a list further down (its repetition is
// higher).

#include "formats/parquet/assemble.h"

#include <parquet/arrow/schema.h>

#include "columns/builders.h"
#include "columns/conform.h"
#include "columns/gather.h"
#include "columns/widen.h"

namespace shardsmith::pages {
namespace {

using parquet::arrow::SchemaField;
using Levels = std::vector<LevelRun>;

bool is_slot(const LevelRun& run, const SchemaField& field) {
  return run.definition >= field.level_info.repeated_ancestor_def_level &&
         run.repetition <= field.level_info.rep_level;
}

DataPtr assemble_leaf(const SchemaField& field, LeafOf source, Levels& levels) {
  const TypePtr type = storage_of(unpacked(field.field->type()));
  DataPtr values = logical_values(source.leaf, source.rows, type);
  levels = std::move(source.rows.levels);
  std::vector<Run> runs;
  int64_t used = 0;
  for (const LevelRun& run : levels) {
    if (!is_slot(run, field)) continue;
    const bool present = run.definition == source.leaf.max_definition;
    append_run(runs, {present ? values.get() : nullptr, used, run.count});
    if (present) used += run.count;
  }
  return runs.size() == 1 && runs[0].array != nullptr ? values : gather(values->type, runs);
}

DataPtr assemble_list(const SchemaField& field, const Levels& levels, const DataPtr& elements) {
  const auto& info = field.level_info;
  ListColumn lists;
  int64_t total = 0;
  for (const LevelRun& run : levels) {
    if (!is_slot(run, field)) continue;
    const bool has_elements = run.definition >= info.def_level;
    total += has_elements ? run.count : 0;
    if (run.repetition == info.rep_level) {
      if (!has_elements || lists.length() == 0) throw DataError("a list's levels are malformed");
      lists.lengthen(run.count);
      continue;
    }
    for (int64_t i = 0; i < run.count; ++i) {
      run.definition >= info.def_level - 1 ? lists.append(has_elements ? 1 : 0)
                                           : lists.append_null();
    }
  }
  if (total != elements->length) throw DataError("a list's levels are malformed");
  const TypePtr& stated = storage_of(field.field->type());
  const FieldPtr element = stated->field(0)->WithType(elements->type);
  return lists.finish(
      stated->id() == arrow::Type::LARGE_LIST ? arrow::large_list(element) : arrow::list(element),
      elements);
}

// Leaves the levels of the field's first leaf in `levels`.
DataPtr assemble_field(const SchemaField& field, const std::function<LeafOf(int)>& read,
                       Levels& levels) {
  if (field.is_leaf()) return assemble_leaf(field, read(field.column_index), levels);
  const TypePtr& stated = storage_of(field.field->type());
  if (is_list(*stated)) {
    const DataPtr elements = assemble_field(field.children.at(0), read, levels);
    return assemble_list(field, levels, elements);
  }
  arrow::FieldVector fields;
  std::vector<DataPtr> children;
  for (Levels unused; const SchemaField& child : field.children) {
    children.push_back(assemble_field(child, read, children.empty() ? levels : unused));
    fields.push_back(
        stated->field(static_cast<int>(fields.size()))->WithType(children.back()->type));
  }
  Validity validity;
  for (const LevelRun& run : levels) {
    for (int64_t i = 0; is_slot(run, field) && i < run.count; ++i) {
      validity.append(run.definition >= field.level_info.def_level);
    }
  }
  for (const DataPtr& child : children) {
    if (child->length != validity.length()) {
      throw DataError("the fields of a struct differ in length");
    }
  }
  return validity.finish(arrow::struct_(fields), {}, std::move(children));
}

}  // namespace

DataPtr assemble(const SchemaField& field, const std::function<LeafOf(int)>& read) {
  Levels levels;
  return assemble_field(field, read, levels);
}

}  // namespace shardsmith::pages
