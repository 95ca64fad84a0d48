#include "pack/rows.h"

#include <utility>

#include "columns/conform.h"

namespace shardsmith {
namespace {

void bisect(const DataPtr& column, const TypePtr& type, int64_t start, int64_t length,
            std::vector<std::pair<int64_t, std::string>>& misfits) {
  try {
    conform(column->Slice(start, length), type);
  } catch (const DataError& error) {
    if (length == 1) misfits.emplace_back(start, error.what());
    if (length <= 1) return;
    bisect(column, type, start, length / 2, misfits);
    bisect(column, type, start + (length / 2), length - (length / 2), misfits);
  }
}

}  // namespace

void Rows::reject(std::vector<std::pair<int64_t, Reject>> bad_rows) {
  if (bad_rows.empty()) return;
  std::vector<int64_t> kept;
  auto bad = bad_rows.begin();
  for (int64_t row = 0; row < std::ssize(lines); ++row) {
    if (bad != bad_rows.end() && bad->first == row) {
      bad->second.line = lines[row];
      rejects.push_back(std::move((bad++)->second));
    } else {
      lines[kept.size()] = lines[row];
      kept.push_back(row);
    }
  }
  lines.resize(kept.size());
  batch = take_rows(*batch, kept);
}

std::vector<std::pair<int64_t, std::string>> find_misfits(const DataPtr& column,
                                                          const TypePtr& type) {
  std::vector<std::pair<int64_t, std::string>> misfits;
  bisect(column, type, 0, column->length, misfits);
  return misfits;
}

}  // namespace shardsmith
