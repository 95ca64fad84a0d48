#include <algorithm>

#include "base/text.h"
#include "edit/blobs.h"
#include "edit/given_table.h"
#include "edit/rewrite.h"

namespace shardsmith {
namespace {

// The rows ascend.
EditSummary delete_at(Edit& edit, const std::vector<int64_t>& rows) {
  if (rows.empty()) return edit.unchanged();
  const Draft& draft = edit.draft();
  edit.begin();
  Transaction transaction = edit.transaction();
  draft.add_tombstones(rows, transaction.manifest());
  const MovedArrays moved = release_blobs(draft, rows, transaction);

  std::vector<size_t> shards;
  std::ranges::set_union(draft.shards_with(rows), moved.shards, std::back_inserter(shards));
  std::vector<ShardEntry> revised = draft.base.shards;
  edit.for_shards(shards, [&](size_t shard) {
    const int64_t start = draft.index.start(shard);
    const int64_t count = std::ranges::lower_bound(rows, draft.index.start(shard + 1)) -
                          std::ranges::lower_bound(rows, start);
    if (count == revised[shard].rows) {
      revised[shard].rows = 0;
      return;
    }
    const bool has_moved = std::ranges::binary_search(moved.shards, shard);
    for (size_t part = 0; part <= (count > 0 ? draft.base.added.size() : 0); ++part) {
      const auto keep = [&](int64_t first, const BatchPtr& batch) {
        const BatchPtr kept = without_rows(batch, rows, start + first);
        return has_moved && part == 0 ? moved.follow(kept) : kept;
      };
      rewrite_part(draft, shard, part, keep, revised[shard]);
    }
  });
  return edit.commit(transaction, revised, {.rows = std::ssize(rows)});
}

}  // namespace

EditSummary delete_rows(const std::string& path, const EditTable& keys,
                        const EditOptions& options) {
  Edit edit("delete", path, options);
  const Dataset table = read_given_table(edit, keys, options);
  const std::vector<std::string> on = options.on.empty() ? table.column_names() : options.on;
  for (const std::string& name : on) {
    if (!options.on.empty() || part_with(edit.draft().base, name)) continue;
    fail<UsageError>(
        "the table's columns are taken for the key, but the dataset has no '{}'. Name the key with "
        "on= or --on.",
        printable(name));
  }
  return delete_at(edit, matched_rows(match_rows(edit, table, on, Repeats::kAllowed)));
}

EditSummary delete_rows(const std::string& path, const RowTest& test, const EditOptions& options) {
  if (!options.on.empty()) throw UsageError("on is for a table or a list of keys");
  refuse_text_options(options);
  Edit edit("delete", path, options);
  const Dataset rows = edit.draft().rows();
  return delete_at(edit,
                   rows.filter(options.columns.value_or(rows.column_names()), test).source_rows());
}

}  // namespace shardsmith
