#include "pack/splits.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/hash.h"
#include "base/text.h"
#include "columns/cells.h"
#include "columns/type_names.h"
#include "columns/value_text.h"

namespace shardsmith {
namespace {

bool is_hex_digest(std::string_view id) {
  return (id.size() == 32 || id.size() == 40 || id.size() == 64) &&
         id.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

std::string_view split_of(std::string_view id, double validation, double test) {
  uint32_t lead = 0;
  if (is_hex_digest(id)) {
    std::from_chars(&id[0], &id[8], lead, 16);
  } else {
    const auto digest = sha256(id);
    for (size_t i = 0; i < sizeof lead; ++i) lead = lead << 8 | digest[i];
  }
  const double place = lead / double{0xFFFFFFFF};
  if (place < test) return "test";
  return place < test + validation ? "validation" : "train";
}

}  // namespace

std::string id_text(const arrow::ArrayData& ids, int64_t row) {
  const arrow::Type::type type = storage_of(ids.type)->id();
  const bool is_bytes = arrow::is_base_binary_like(type) || type == arrow::Type::FIXED_SIZE_BINARY;
  return is_bytes ? std::string(bytes_at(ids, row)) : scalar_text(ids, row);
}

std::vector<SplitRows> deal(Rows& rows, const Settings& settings, const std::string& id_column,
                            bool takes_empty_ids) {
  const auto position = find_name(rows.batch->schema()->field_names(), id_column);
  const DataPtr ids = position ? rows.batch->column_data()[*position] : nullptr;
  if (ids && arrow::is_nested(storage_of(ids->type)->id())) {
    fail<DataError>("--id-column: '{}' is {}, not text or a number", printable(id_column),
                    type_name(*ids->type));
  }
  std::map<std::string_view, std::vector<int64_t>> members;
  for (int64_t row = 0; row < std::ssize(rows.lines); ++row) {
    const std::string id = ids && is_valid(*ids, row) ? id_text(*ids, row) : "";
    if (!id.empty() || takes_empty_ids) {
      members[split_of(id, settings.validation, settings.test)].push_back(row);
    } else {
      rows.rejects.push_back({rows.lines[row], "no id",
                              fmt::format("it has no '{}' to choose its split by", id_column)});
    }
  }
  std::vector<SplitRows> dealt;
  for (auto& [split, chosen] : members) {
    const BatchPtr batch =
        chosen.size() == rows.lines.size() ? rows.batch : take_rows(*rows.batch, chosen);
    for (int64_t& row : chosen) row = rows.lines[row];
    dealt.push_back({std::string(split), batch, std::move(chosen)});
  }
  return dealt;
}

}  // namespace shardsmith
