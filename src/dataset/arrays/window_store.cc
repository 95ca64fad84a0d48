#include "dataset/arrays/window_store.h"

#include <algorithm>

#include "base/hash.h"
#include "dataset/arrays/tensor_columns.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

// Of a column of fixed-size lists. It stops counting at `limit`.
int64_t bytes_in_row(const arrow::DataType& type, int64_t limit) {
  if (type.id() != arrow::Type::FIXED_SIZE_LIST) return std::max(type.byte_width(), 1);
  return static_cast<int64_t>(std::min<__int128_t>(
      static_cast<__int128_t>(list_size(type)) * bytes_in_row(*type.field(0)->type(), limit),
      limit));
}

}  // namespace

WindowStore::WindowStore(const Dataset& source, const arrow::FieldVector& fields, WindowGrid grid)
    : source_(source.store()), grid_(std::move(grid)) {
  stack_on(*source_, 4);
  arrow::FieldVector all = source.schema()->fields();
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i]->name() == "origin")
      throw UsageError("windows add the column 'origin', so rename the one that has that name");
    is_cut_.push_back(fields[i] != nullptr);
    if (fields[i]) all[i] = fields[i];
  }
  const auto axes = static_cast<int32_t>(grid_.axes().size());
  all.push_back(arrow::field("origin", arrow::fixed_size_list(arrow::int64(), axes)));
  schema_ = arrow::schema(std::move(all), source.schema()->metadata());
}

std::string WindowStore::fingerprint() const {
  return checksum(fmt::format("windows {} {} {}", source_->fingerprint(), grid_.fingerprint(),
                              schema_->ToString()));
}

std::string WindowStore::place_of(int64_t row) const {
  const WindowGrid::Window window = grid_[row];
  return fmt::format("the window at {} of {}", shape_text(window.origin),
                     source_->place_of(window.source));
}

int64_t WindowStore::decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                                   int64_t /*limit*/) const {
  constexpr int64_t kMost = int64_t{1} << 50;
  __int128_t rows = 0;
  for (const auto [begin, end] : ranges) rows += end - begin;
  int64_t each = 0;
  for (const int column : columns) each += bytes_in_row(*schema_->field(column)->type(), kMost);
  return static_cast<int64_t>(std::min<__int128_t>(rows * each, kMost));
}

std::vector<Chunks> WindowStore::read(std::span<const RowRange> ranges,
                                      std::span<const int> columns,
                                      const ReadContext& context) const {
  const int origin = schema_->num_fields() - 1;
  std::vector<WindowGrid::Window> windows;
  std::vector<RowRange> theirs;
  std::vector<int64_t> origins;
  for (const auto [begin, end] : ranges) {
    for (int64_t row = begin; row < end; heartbeat_at(row++)) {
      const WindowGrid::Window& window = windows.emplace_back(grid_[row]);
      append_row(theirs, window.source);
      origins.insert(origins.end(), window.origin.begin(), window.origin.end());
    }
  }
  std::vector<int> stored(columns.begin(), columns.end());
  std::erase(stored, origin);
  const std::vector<Chunks> whole = source_->read(theirs, stored, context);
  const BufferPtr origin_items = arrow::Buffer::FromVector(std::move(origins));
  std::vector<Chunks> result;
  result.reserve(columns.size());
  for (auto next = whole.begin(); const int column : columns) {
    if (column == origin) {
      result.push_back(
          {tensor_column(schema_->field(origin)->type(), std::ssize(windows), origin_items)});
    } else {
      result.push_back(is_cut_[column] ? cut(column, *next, windows, context.threads) : *next);
      ++next;
    }
  }
  return result;
}

std::optional<WindowPlace> window_behind(const RowStore& rows, int64_t row, int column) {
  std::optional<WindowPlace> found;
  const RowRange one{row, row + 1};
  rows.trace({&one, 1}, {&column, 1}, [&](const RowStore& own, auto columns, RowRange at) {
    const auto* const store = dynamic_cast<const WindowStore*>(&own);
    // A concatenation may have widened the type.
    if (store != nullptr && columns.size() == 1 &&
        own.schema()->field(columns[0])->type()->Equals(rows.schema()->field(column)->type())) {
      found = store->window_at(at.begin, columns[0]);
    }
  });
  return found;
}

}  // namespace shardsmith
