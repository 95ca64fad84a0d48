#include "columns/widen.h"

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>

#include "columns/conform.h"
#include "columns/far_dates.h"
#include "columns/features.h"
#include "columns/tensors.h"
#include "columns/type_names.h"
#include "shardsmith/detail/engine_parts.h"

namespace shardsmith {
namespace {

using arrow::Type;
using MetadataPtr = std::shared_ptr<const arrow::KeyValueMetadata>;

MetadataPtr common_metadata(const MetadataPtr& first, const MetadataPtr& second) {
  if (!first || !second) return nullptr;
  auto common = std::make_shared<arrow::KeyValueMetadata>();
  for (int64_t i = 0; i < first->size(); ++i) {
    const int other = second->FindKey(first->key(i));
    if (other >= 0 && second->value(other) == first->value(i)) {
      common->Append(first->key(i), first->value(i));
    }
  }
  return common->size() > 0 ? common : nullptr;
}

// Our own keys say where some of the rows came from, which stays true beside other rows.
MetadataPtr merged_metadata(const MetadataPtr& first, const MetadataPtr& second) {
  const MetadataPtr common = common_metadata(first, second);
  const auto merged = common ? common->Copy() : std::make_shared<arrow::KeyValueMetadata>();
  for (const MetadataPtr& side : {first, second}) {
    for (int64_t i = 0; side && i < side->size(); ++i) {
      if (side->key(i).starts_with("shardsmith.") && !merged->Contains(side->key(i))) {
        merged->Append(side->key(i), side->value(i));
      }
    }
  }
  return merged->size() > 0 ? merged : nullptr;
}

// An extension type that Arrow's C++ library does not know, such as those of pandas, is only
// metadata on a field of its storage type. Empty for any other field.
std::string unknown_extension(const arrow::Field& field) {
  const MetadataPtr metadata = field.metadata();
  if (!metadata || !metadata->Contains("ARROW:extension:name")) return "";
  return *metadata->Get("ARROW:extension:name") +
         metadata->Get("ARROW:extension:metadata").ValueOr("");
}

MetadataPtr widen_metadata(const arrow::Field& first, const arrow::Field& second) {
  MetadataPtr common = common_metadata(first.metadata(), second.metadata());
  const auto earlier = tokenizer_of(first);
  const auto later = tokenizer_of(second);
  if (!earlier || !later || first.metadata()->Equals(*second.metadata())) return common;
  if (!are_same_tokenizer(*earlier, *later)) {
    throw TypeConflict({}, "from the tokenizer " + identity_of(*earlier),
                       "from the tokenizer " + identity_of(*later),
                       std::string(tokenizer_difference(*earlier, *later)));
  }
  const FieldPtr merged = token_field("", first.type(), merged_tokenizer(*earlier, *later));
  return common ? common->Merge(*merged->metadata()) : merged->metadata();
}

TypePtr widen_type(const TypePtr& first, const TypePtr& second);

FieldPtr widen_field(const FieldPtr& first, const FieldPtr& second) {
  if (second->type()->id() == Type::NA) return first->WithNullable(true);
  if (first->type()->id() == Type::NA) return second->WithName(first->name())->WithNullable(true);
  MetadataPtr metadata = widen_metadata(*first, *second);
  if (const auto earlier = unknown_extension(*first), later = unknown_extension(*second);
      earlier != later) {
    throw TypeConflict({}, earlier.empty() ? type_name(*first->type()) : earlier,
                       later.empty() ? type_name(*second->type()) : later,
                       "Their values do not mean the same.");
  }
  FieldPtr wide = arrow::field(first->name(), widen_type(first->type(), second->type()),
                               first->nullable() || second->nullable(), std::move(metadata));
  if (wide->type()->id() != Type::TIMESTAMP || (!has_far_dates(*first) && !has_far_dates(*second)))
    return wide;
  return with_far_dates(*wide, static_cast<const arrow::TimestampType&>(*wide->type()).timezone());
}

arrow::FieldVector widen_fields(const arrow::FieldVector& first, const arrow::FieldVector& second) {
  arrow::FieldVector result;
  for (const FieldPtr& field : first) result.push_back(field->WithNullable(true));
  const std::vector<int> places = match_fields(first, second);
  for (size_t i = 0; i < second.size(); ++i) {
    if (places[i] < 0) {
      result.push_back(second[i]->WithNullable(true));
      continue;
    }
    try {
      result[places[i]] = widen_field(first[places[i]], second[i]);
    } catch (TypeConflict& conflict) {
      conflict.path.insert(conflict.path.begin(), second[i]->name());
      throw;
    }
  }
  return result;
}

TypePtr widen_lists(const arrow::DataType& first, const arrow::DataType& second) {
  const FieldPtr element = widen_field(first.field(0), second.field(0));
  const auto both = [&](Type::type id) { return first.id() == id && second.id() == id; };
  if (both(Type::MAP)) return unwrap(arrow::MapType::Make(element));
  if (both(Type::FIXED_SIZE_LIST) && list_size(first) == list_size(second)) {
    return arrow::fixed_size_list(element, static_cast<int32_t>(list_size(first)));
  }
  const bool large = first.id() == Type::LARGE_LIST || second.id() == Type::LARGE_LIST;
  return large ? arrow::large_list(element) : arrow::list(element);
}

// Arrow's own rules are sound within each of these families.
bool in_one_family(Type::type first, Type::type second) {
  const auto is_bytes = [](Type::type id) {
    return arrow::is_binary(id) || id == Type::FIXED_SIZE_BINARY;
  };
  const auto both = [&](auto test) { return test(first) && test(second); };
  return (first == second && (first == Type::TIMESTAMP || first == Type::DURATION)) ||
         both(is_bytes) || both([](auto id) { return arrow::is_string(id); }) ||
         both([](auto id) { return arrow::is_decimal(id); }) ||
         both([](auto id) { return arrow::is_time(id); }) ||
         both([](auto id) { return arrow::is_date(id); });
}

TypePtr widen_type(const TypePtr& first, const TypePtr& second) {
  if (first->Equals(*second, true)) return first;
  if (need_ragged_tensor(*first, *second)) {
    return ragged_tensor(widen_field(tensor_element(*first), tensor_element(*second)));
  }
  if (is_ragged_tensor(*first) || is_ragged_tensor(*second)) throw TypeConflict(*first, *second);
  if (first->id() == Type::STRUCT && second->id() == Type::STRUCT) {
    return arrow::struct_(widen_fields(first->fields(), second->fields()));
  }
  if (is_list(*first) && is_list(*second) &&
      (first->id() == Type::MAP) == (second->id() == Type::MAP)) {
    return widen_lists(*first, *second);
  }
  if (first->Equals(*second)) return first;
  if (arrow::is_numeric(first->id()) && arrow::is_numeric(second->id())) {
    return widen_numbers(first, second);
  }
  if (in_one_family(first->id(), second->id())) {
    const auto merged = arrow::field("", first)->MergeWith(
        arrow::field("", second), arrow::Field::MergeOptions::Permissive());
    if (merged.ok()) return (*merged)->type();
  }
  if (!unpacked(first)->Equals(first) || !unpacked(second)->Equals(second)) {
    return widen_type(unpacked(first), unpacked(second));
  }
  throw TypeConflict(*first, *second);
}

arrow::FieldVector unpacked_fields(const arrow::FieldVector& fields) {
  arrow::FieldVector result;
  for (const FieldPtr& field : fields) result.push_back(field->WithType(unpacked(field->type())));
  return result;
}

}  // namespace

TypePtr widen_numbers(const TypePtr& first, const TypePtr& second) {
  const bool floats = arrow::is_floating(first->id());
  if (floats != arrow::is_floating(second->id())) return arrow::float64();
  const bool first_unsigned = arrow::is_unsigned_integer(first->id());
  if (floats || first_unsigned == arrow::is_unsigned_integer(second->id())) {
    return first->bit_width() >= second->bit_width() ? first : second;
  }
  const TypePtr& without_sign = first_unsigned ? first : second;
  const TypePtr& with_sign = first_unsigned ? second : first;
  if (without_sign->id() == Type::UINT64) return without_sign;
  const int bits = std::max(2 * without_sign->bit_width(), with_sign->bit_width());
  if (bits == 16) return arrow::int16();
  return bits == 32 ? arrow::int32() : arrow::int64();
}

TypeConflict::TypeConflict(const arrow::DataType& earlier_type, const arrow::DataType& later_type)
    : DataError(fmt::format("no type holds both {} and {}", type_name(earlier_type),
                            type_name(later_type))),
      earlier(type_name(earlier_type)),
      later(type_name(later_type)) {}

TypeConflict::TypeConflict(std::vector<std::string> place, std::string earlier_meaning,
                           std::string later_meaning, std::string explanation)
    : DataError(fmt::format("a column is both {} and {}. {}", earlier_meaning, later_meaning,
                            explanation)),
      path(std::move(place)),
      earlier(std::move(earlier_meaning)),
      later(std::move(later_meaning)),
      remark(std::move(explanation)) {}

std::string TypeConflict::dotted_path() const {
  std::string dotted;
  for (const std::string& name : path) dotted += (dotted.empty() ? "" : ".") + name;
  return dotted;
}

SchemaPtr widen(const SchemaPtr& earlier, const SchemaPtr& later) {
  if (identical(*earlier, *later)) return earlier;
  return with_merged_features(
      arrow::schema(widen_fields(earlier->fields(), later->fields()),
                    merged_metadata(earlier->metadata(), later->metadata())),
      *earlier, *later);
}

TypePtr unpacked(const TypePtr& type) {
  const arrow::FieldVector fields = unpacked_fields(type->fields());
  switch (type->id()) {
    case Type::DICTIONARY:
      return unpacked(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Type::RUN_END_ENCODED:
      return fields[1]->type();
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::BINARY_VIEW:
      return arrow::binary();
    case Type::LIST:
    case Type::LIST_VIEW:
      return arrow::list(fields[0]);
    case Type::LARGE_LIST:
    case Type::LARGE_LIST_VIEW:
      return arrow::large_list(fields[0]);
    case Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(fields[0], static_cast<int32_t>(list_size(*type)));
    case Type::MAP:
      return unwrap(
          arrow::MapType::Make(fields[0], static_cast<const arrow::MapType&>(*type).keys_sorted()));
    case Type::STRUCT:
      return arrow::struct_(fields);
    case Type::EXTENSION: {
      const TypePtr storage = unpacked(storage_of(type));
      return storage->Equals(*storage_of(type)) ? type : storage;
    }
    default:
      return type;
  }
}

SchemaPtr unpacked(const SchemaPtr& schema) {
  return arrow::schema(unpacked_fields(schema->fields()), schema->metadata());
}

bool identical(const arrow::Schema& first, const arrow::Schema& second) {
  return first.Equals(second, true);
}

}  // namespace shardsmith
