#include "shardsmith/detail/rows_in_place.h"

#include <arrow/type_traits.h>

#include <algorithm>

#include "columns/cells.h"
#include "dataset/row_store.h"

namespace shardsmith {
namespace {

// Checks a run's offsets and takes its size from `bytes`. Returns whether those were enough, and
// its layout is one that may be used in place.
bool spend_on(const Run& run, int64_t& bytes) {
  const arrow::ArrayData& array = *run.array;
  const arrow::Type::type id = array.type->id();
  if (run.length > bytes / 8) return false;
  bytes -= 8 * run.length;
  if (arrow::is_primitive(id)) return true;
  const bool is_bytes = arrow::is_base_binary_like(id);
  if (!is_bytes && !arrow::is_list(id)) return false;
  for (int64_t row = run.start; row < run.start + run.length; ++row) {
    if (is_bytes) {
      bytes -= std::ssize(bytes_at(array, row));
    } else if (!spend_on(elements_at(array, row), bytes)) {
      return false;
    }
  }
  return bytes >= 0;
}

}  // namespace

std::vector<Run> rows_in_place(const Dataset& dataset, int64_t begin, int64_t end) {
  // Past these a read is the better way: it overlaps its cache misses, and can be interrupted.
  constexpr int kMostRunsOfColumn = 4;
  constexpr int64_t kMostBytes = 1 << 20;
  const StorePtr store = dataset.store();
  const int columns = store->schema()->num_fields();
  std::vector<Run> runs;
  int64_t bytes = kMostBytes;
  for (int column = 0; column < columns; ++column) {
    for (int64_t row = begin, count = 0; row < end; row += runs.back().length) {
      Run run = store->run_in_memory(row, column);
      run.length = std::min(run.length, end - row);
      if (run.array == nullptr || ++count > kMostRunsOfColumn || !spend_on(run, bytes)) return {};
      runs.reserve(columns);
      runs.push_back(run);
    }
  }
  return runs;
}

}  // namespace shardsmith
