#include "load/windows/token_values.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/views/mixture.h"
#include "load/windows/token_masks.h"
#include "load/windows/token_reader.h"

namespace shardsmith {
namespace {

// Calls visit with a value of the type.
template <typename Visit>
auto with_value_of(TokenValues::Type type, const Visit& visit) {
  using enum TokenValues::Type;
  if (type == kBool) return visit(false);
  if (type == kInt64) return visit(int64_t{});
  return type == kFloat32 ? visit(0.0F) : visit(0.0);
}

}  // namespace

TokenValues TokenValues::of(const arrow::Field& field) {
  const arrow::Type::type id = storage_of(field.type())->field(0)->type()->id();
  if (id == arrow::Type::BOOL) return {field.name(), Type::kBool};
  if (arrow::is_integer(id)) return {field.name(), Type::kInt64};
  return {field.name(), id == arrow::Type::DOUBLE ? Type::kFloat64 : Type::kFloat32};
}

const char* TokenValues::dtype() const {
  return std::array{"|b1", "<i8", "<f4", "<f8"}.at(static_cast<size_t>(type));
}

int64_t TokenValues::width() const {
  return with_value_of(type, [](auto value) { return int64_t{sizeof(value)}; });
}

void TokenValues::fill(char* out, int64_t count, double value) const {
  with_value_of(type, [&]<typename T>(T own) {
    own = static_cast<T>(value);
    for (int64_t i = 0; i < count; ++i) std::memcpy(out + (i * sizeof(T)), &own, sizeof(T));
  });
}

void TokenValues::append(Run list, const ListPart& part, std::string& out) const {
  out.resize(out.size() + (part.length * width()));
  char* const room = out.data() + (out.size() - (part.length * width()));
  if (list.array == nullptr) return fill(room, part.length, absent);
  if (list.length != part.list_length) {
    fail<DataError>(
        "its '{}' has {} values for {} tokens. Name the tensors that you want in fields.",
        printable(name), list.length, part.list_length);
  }
  const bool is_exact = type == Type::kInt64 && arrow::is_integer(list.array->type->id());
  with_value_of(type, [&]<typename T>(T value) {
    for (int64_t i = 0; i < part.length; ++i) {
      const int64_t at = list.start + part.start + i;
      if (!is_valid(*list.array, at)) {
        fail<DataError>("its '{}' has a null for token {}", printable(name), part.start + i);
      }
      value = is_exact ? static_cast<T>(integer_at(*list.array, at))
                       : static_cast<T>(number_at(*list.array, at));
      std::memcpy(room + (i * sizeof(T)), &value, sizeof(T));
    }
  });
}

bool has_value_for_each_token(const Dataset& dataset, const std::string& column) {
  constexpr int64_t kPlaces = 4;
  constexpr int64_t kNeighbours = 8;
  const FieldPtr field = dataset.schema()->GetFieldByName(column);
  if (!field || !holds_number_lists(field->type())) return false;
  if (const Mixture* const mixture = dataset.store()->mixture()) {
    return std::ranges::any_of(mixture->parts, [&](const Dataset& part) {
      return has_value_for_each_token(part, column);
    });
  }
  const std::string tokens = token_column_of(*dataset.schema());
  if (column == tokens) return true;
  std::vector<RowRange> rows;
  for (int64_t place = 0; place < kPlaces; ++place) {
    const int64_t first = dataset.size() / kPlaces * place;
    rows.push_back({first, std::min(first + kNeighbours, dataset.size())});
  }
  const StorePtr store = dataset.select_columns({tokens, column}).store();
  std::array<std::vector<int32_t>, 2> lengths;
  for (size_t i = 0; const Chunks& lists : store->read(rows, all_columns(*store), {})) {
    for (const DataPtr& chunk : lists)
      append_list_lengths({chunk.get(), 0, chunk->length}, lengths.at(i));
    ++i;
  }
  int64_t lead = 0;
  for (size_t row = 0; row < lengths[0].size(); ++row) {
    if (lengths[1][row] > 0) lead += lengths[1][row] == lengths[0][row] ? 1 : -1;
  }
  return lead > 0;
}

}  // namespace shardsmith
