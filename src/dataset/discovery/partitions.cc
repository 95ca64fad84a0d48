#include "dataset/discovery/partitions.h"

#include <arrow/util/uri.h>
#include <arrow/util/value_parsing.h>

#include <algorithm>

#include "base/text.h"
#include "columns/builders.h"

namespace shardsmith {
namespace {

std::optional<int32_t> as_int32(const std::string& text) {
  int32_t value = 0;
  if (!arrow::internal::ParseValue<arrow::Int32Type>(text.data(), text.size(), &value)) return {};
  return value;
}

std::string unescaped(std::string_view written) {
  std::string text = arrow::util::UriUnescape(written);
  if (is_utf8(text)) return text;
  fail<DataError>("the partition '{}' is not UTF-8", printable(written));
}

}  // namespace

bool is_partition_folder(std::string_view name) {
  return name.find('=') != std::string_view::npos && !name.starts_with('=');
}

Partition partition_of(std::string_view path) {
  Partition partition;
  for (size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;
       path.remove_prefix(slash + 1)) {
    const std::string_view folder = path.substr(0, slash);
    if (!is_partition_folder(folder)) continue;
    const size_t equals = folder.find('=');
    PartitionValue value{unescaped(folder.substr(0, equals)), unescaped(folder.substr(equals + 1))};
    if (value.text == "__HIVE_DEFAULT_PARTITION__") value.text.reset();
    if (find_value(partition, value.key) == nullptr) partition.push_back(std::move(value));
  }
  return partition;
}

const PartitionValue* find_value(const Partition& partition, std::string_view key) {
  const auto found = std::ranges::find(partition, key, &PartitionValue::key);
  return found == partition.end() ? nullptr : &*found;
}

void add_partition_fields(const Partition& partition, arrow::FieldVector& fields) {
  for (const auto& [key, text] : partition) {
    auto field = std::ranges::find(fields, key, &arrow::Field::name);
    if (field == fields.end()) field = fields.insert(field, arrow::field(key, arrow::int32()));
    if (text && (*field)->type()->id() == arrow::Type::INT32 && !as_int32(*text)) {
      *field = arrow::field(key, arrow::utf8());
    }
  }
}

DataPtr partition_column(const arrow::Field& field, std::span<const Partition* const> partitions) {
  const bool is_number = field.type()->id() == arrow::Type::INT32;
  ValueColumn<int32_t> numbers;
  BytesColumn texts;
  for (const Partition* const partition : partitions) {
    const PartitionValue* const value = find_value(*partition, field.name());
    if (value == nullptr || !value->text) {
      is_number ? numbers.append_null() : texts.append_null();
    } else if (!is_number) {
      texts.append(*value->text);
    } else if (const std::optional<int32_t> number = as_int32(*value->text)) {
      numbers.append(*number);
    } else {
      fail<DataError>("the partition {}={} is not a number, as the others are",
                      printable(field.name()), printable(*value->text));
    }
  }
  return is_number ? numbers.finish(arrow::int32()) : texts.finish();
}

}  // namespace shardsmith
