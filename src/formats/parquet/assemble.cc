// Levels to nested arrays. For a field, a level is a slot unless an ancestor list is empty or null
// there (its definition is too low), or it continues a list further down (its repetition is
// higher).

#include "formats/parquet/assemble.h"

#include <arrow/type_traits.h>
#include <parquet/arrow/schema.h>
#include <parquet/schema.h>

#include "columns/builders.h"
#include "columns/conform.h"
#include "columns/gather.h"
#include "columns/widen.h"
#include "formats/parquet/bytes.h"
#include "formats/parquet/int96.h"

namespace shardsmith::pages {
namespace {

using arrow::ArrayData;
using parquet::arrow::SchemaField;
using Levels = std::vector<LevelRun>;

template <typename From, typename To, typename Convert>
DataPtr converted(const arrow::Buffer& values, int64_t count, const TypePtr& type,
                  Convert convert) {
  const BufferPtr result = allocate<To>(count);
  To* __restrict const to = result->mutable_data_as<To>();
  const From* __restrict const from = values.data_as<From>();
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(convert(from[i]));
  return ArrayData::Make(type, count, {nullptr, result}, 0);
}

// Decimals are integers, or big-endian bytes of any length. Arrow's are little-endian.
DataPtr decimals(const Leaf& leaf, const arrow::Buffer& values, const std::vector<int64_t>& ends,
                 int64_t count, const TypePtr& type) {
  const auto physical = leaf.descriptor->physical_type();
  const bool big_endian = physical != parquet::Type::INT32 && physical != parquet::Type::INT64;
  const int64_t width = type->byte_width();
  const BufferPtr result = allocate<char>(count * width);
  for (int64_t i = 0, begin = 0; i < count; ++i) {
    const int64_t end = leaf.width > 0 ? begin + leaf.width : ends[i];
    if (end == begin) fail_page();
    const auto byte = [&](int64_t place) {
      return values.data()[big_endian ? end - 1 - place : begin + place];
    };
    const uint8_t sign = byte(end - begin - 1) >= 0x80 ? 0xFF : 0;
    for (int64_t place = 0; place < std::max(width, end - begin); ++place) {
      const uint8_t digit = place < end - begin ? byte(place) : sign;
      if (place >= width && digit != sign) throw DataError("a decimal is wider than its type");
      if (place < width) result->mutable_data()[(i * width) + place] = digit;
    }
    begin = end;
  }
  return ArrayData::Make(type, count, {nullptr, result}, 0);
}

DataPtr byte_arrays(const BufferPtr& values, const std::vector<int64_t>& ends,
                    const TypePtr& type) {
  ListColumn lengths;
  for (int64_t begin = 0; const int64_t end : ends) lengths.append(end - std::exchange(begin, end));
  return lengths.finish(type, values);
}

// From Parquet's eight physical types to the Arrow type that its reader would give: one value for
// each that is not null.
DataPtr logical_values(const Leaf& leaf, LeafRows& rows, const TypePtr& type) {
  const BufferPtr values = rows.values.finish();
  const int64_t count = leaf.width > 0 ? values->size() / leaf.width : std::ssize(rows.ends);
  const auto physical = leaf.descriptor->physical_type();
  const auto same = [](auto value) { return value; };
  if (type->id() == arrow::Type::NA) return ArrayData::Make(type, count, {nullptr}, count);
  if (arrow::is_decimal(type->id())) return decimals(leaf, *values, rows.ends, count, type);
  if (leaf.width == 0 && arrow::is_base_binary_like(type->id())) {
    return byte_arrays(values, rows.ends, type);
  }
  if (leaf.is_boolean) {
    BoolColumn booleans;
    for (int64_t i = 0; i < count; ++i) booleans.append(values->data()[i] != 0);
    return booleans.finish();
  }
  if (physical == parquet::Type::INT96 && type->id() == arrow::Type::TIMESTAMP) {
    const auto unit = static_cast<const arrow::TimestampType&>(*type).unit();
    return converted<parquet::Int96, int64_t>(
        *values, count, type,
        [unit](const parquet::Int96& value) { return int96_in(unit, value); });
  }
  if (leaf.width > 0 && type->byte_width() == leaf.width) {
    return ArrayData::Make(type, count, {nullptr, values}, 0);
  }
  if (physical == parquet::Type::INT32 && type->byte_width() == 2) {
    return converted<int32_t, int16_t>(*values, count, type, same);
  }
  if (physical == parquet::Type::INT32 && type->byte_width() == 1) {
    return converted<int32_t, int8_t>(*values, count, type, same);
  }
  if (physical == parquet::Type::INT32 && type->id() == arrow::Type::DATE64) {
    return conform(ArrayData::Make(arrow::date32(), count, {nullptr, values}, 0), type);
  }
  fail<DataError>("{} values cannot be read as {}", parquet::TypeToString(physical),
                  type->ToString());
}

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
