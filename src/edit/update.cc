#include <arrow/array/array_base.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "columns/builders.h"
#include "columns/conform.h"
#include "columns/tokens.h"
#include "dataset/views/views.h"
#include "edit/given_table.h"
#include "edit/rewrite.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

// The column that a pack made for the number of tokens in this one, or -1.
int count_column_of(const arrow::Schema& schema, const arrow::Field& tokens) {
  const std::string& name = tokens.name();
  if (!name.ends_with("tokens") || !tokenizer_of(tokens)) return -1;
  return schema.GetFieldIndex(name.substr(0, name.size() - 1) + "_count");
}

// A loader trusts the counts.
BatchPtr with_true_counts(const BatchPtr& batch) {
  std::vector<DataPtr> columns = batch->column_data();
  for (int i = 0; i < batch->num_columns(); ++i) {
    const int counts = count_column_of(*batch->schema(), *batch->schema()->field(i));
    if (counts < 0) continue;
    ValueColumn<int64_t> lengths;
    for (int64_t row = 0; row < batch->num_rows(); ++row)
      lengths.append(count_tokens(*columns[i], row, 1));
    columns[counts] = conform(lengths.finish(arrow::int64()), columns[counts]->type);
  }
  return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
}

void check_updatable(const Draft& draft, const std::string& name) {
  const Settings& settings = draft.settings;
  if (!part_with(draft.base, name)) {
    fail<UsageError>(
        "the dataset has no column '{}'.{} add_columns adds one, and columns= or --columns leaves "
        "it out.",
        printable(name), did_you_mean(name, draft.schema->field_names()));
  }
  const FieldPtr field = draft.schema->GetFieldByName(name);
  if (!field) fail<UsageError>("the dataset has several columns called '{}'", printable(name));
  if (refers_to_blobs(*field) ||
      (name == "split" && settings.kind->adds(*draft.schema, name, settings))) {
    fail<UsageError>("'{}' cannot be updated. Delete those rows, and append new ones.",
                     printable(name));
  }
}

void warn_of_stale_columns(Edit& edit, const std::vector<std::string>& updated) {
  const Draft& draft = edit.draft();
  const Kind& kind = *draft.settings.kind;
  const auto is_made = [&](const std::string& name) {
    return part_with(draft.base, name) == 0 && kind.adds(*draft.schema, name, draft.settings);
  };
  const auto source = std::ranges::find_if(updated, [&](const std::string& name) {
    const Kind::Use use = kind.use_of(name, draft.settings);
    const TypePtr type = draft.schema->GetFieldByName(name)->type();
    const bool is_file = arrow::is_binary(type->id()) || type->id() == arrow::Type::STRUCT;
    return is_made(name) ? is_file : use == Kind::Use::kDocument || use == Kind::Use::kJson;
  });
  std::vector<std::string> stale = draft.schema->field_names();
  std::erase_if(stale, [&](const std::string& name) {
    return !is_made(name) || name == "split" || name.ends_with("token_count") ||
           std::ranges::count(updated, name) > 0;
  });
  if (source == updated.end() || stale.empty()) return;
  edit.warnings().add(fmt::format(
      "the pack made {} from '{}', and an update does not make them again. Update them too, or "
      "delete those rows and append new ones.",
      quoted_list(stale), printable(*source)));
}

// In a file, a null may be just a key or a cell that someone left out.
void warn_of_nulls(Edit& edit, const Dataset& values) {
  std::map<std::string, int64_t> nulls;
  scan_rows(values, [&](int64_t /*first*/, const BatchPtr& batch) {
    for (int i = 0; i < batch->num_columns(); ++i)
      nulls[batch->column_name(i)] += batch->column(i)->null_count();
  });
  for (const auto& [name, count] : nulls) {
    if (count == 0) continue;
    edit.warnings().add(fmt::format("the file has no '{}' in {}, which makes it null there",
                                    printable(name), format_count(count, "row")));
  }
}

}  // namespace

EditSummary update(const std::string& path, const EditTable& table, const EditOptions& options) {
  if (options.on.empty())
    throw UsageError("name the key that rows are matched by, with on= or --on");
  Edit edit("update", path, options);
  const Draft& draft = edit.draft();
  const Dataset given = read_given_table(edit, table, options);
  const Dataset values = value_columns(given, options);
  const std::vector<std::string> names = values.column_names();
  std::map<size_t, std::vector<std::string>> parts;
  for (const std::string& name : names) {
    check_updatable(draft, name);
    parts[part_with(draft.base, name).value_or(0)].push_back(name);
  }
  const std::vector<int64_t> partners = match_rows(edit, given, options.on, Repeats::kRefused);
  const std::vector<int64_t> rows = matched_rows(partners);
  if (rows.empty()) return edit.unchanged();

  edit.begin();
  std::vector<ShardEntry> revised = draft.base.shards;
  edit.for_shards(draft.shards_with(rows), [&](size_t shard) {
    const std::span<const int64_t> own = std::span(partners).subspan(draft.index.start(shard));
    for (const auto& [part, columns] : parts) {
      const Dataset some = values.select_columns(columns);
      const auto change = [&](int64_t first, const BatchPtr& batch) {
        const BatchPtr changed = with_partners(batch, own.subspan(first), some);
        return changed == batch ? batch : with_true_counts(changed);
      };
      rewrite_part(draft, shard, part, change, revised[shard]);
    }
  });
  if (!edit.differs(revised)) return edit.unchanged();

  warn_of_stale_columns(edit, names);
  if (std::holds_alternative<std::string>(table)) warn_of_nulls(edit, values);
  Transaction transaction = edit.transaction();
  if (std::ranges::any_of(names, [&](const std::string& name) { return draft.tells_files(name); }))
    draft.add_tombstones(rows, transaction.manifest());
  return edit.commit(transaction, revised, {.rows = std::ssize(rows), .columns = names});
}

}  // namespace shardsmith
