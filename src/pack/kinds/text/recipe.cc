#include "pack/kinds/text/recipe.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/tokens.h"
#include "columns/type_names.h"

namespace shardsmith {
namespace {

// Small enough that a step's text, ids and their copies stay in the processor's cache.
constexpr int64_t kStepBytes = 256 << 10;

BatchPtr with_column(const BatchPtr& batch, int position, const FieldPtr& field,
                     const DataPtr& column, bool replaces = false) {
  const auto array = arrow::MakeArray(column);
  return unwrap(replaces ? batch->SetColumn(position, field, array)
                         : batch->AddColumn(position, field, array));
}

// Gives the rows without an id the SHA-256 of their text.
BatchPtr with_ids(const BatchPtr& batch, const RowHash& hash) {
  const int position = batch->schema()->GetFieldIndex("id");
  const DataPtr given = position >= 0 ? batch->column_data()[position] : nullptr;
  const bool is_text = given && arrow::is_string(given->type->id());
  const auto has_id = [&](int64_t row) {
    return given && is_valid(*given, row) && !(is_text && bytes_at(*given, row).empty());
  };
  int64_t present = 0;
  while (present < batch->num_rows() && has_id(present)) ++present;
  if (present == batch->num_rows()) return batch;
  BytesColumn ids;
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    ids.append(has_id(row) ? id_text(*given, row) : to_hex(hash(row)));
  }
  const DataPtr column = ids.finish();
  if (given && !is_text) check(arrow::MakeArray(column)->ValidateFull(), "the column 'id'");
  return with_column(batch, std::max(position, 0), arrow::field("id", column->type), column,
                     given != nullptr);
}

// What the names of a column's tokens and their count start with.
std::string prefix_of(const std::string& column, const PackOptions& options) {
  return options.text_columns.size() > 1 ? column + "_" : "";
}

// The digests of several texts stand for them, since no separator could.
std::string text_for_id(std::span<const std::vector<std::string_view>> columns, size_t row) {
  std::string digests;
  for (const auto& texts : columns) digests += to_hex(sha256(texts[row]));
  return digests;
}

}  // namespace

bool is_text_output(std::string_view column, const PackOptions& options) {
  if (column == "split" || (options.messages_column && column == "loss_mask")) return true;
  return std::ranges::any_of(text_columns_of(options), [&](const std::string& text) {
    const std::string prefix = prefix_of(text, options);
    return is_one_of(column, {prefix + "tokens", prefix + "token_count"});
  });
}

TextRecipe::TextRecipe(const RecipeContext& context, Tokenizer tokenizer)
    : Recipe(context),
      tokenizer_(std::move(tokenizer)),
      columns_(text_columns_of(settings_.options)),
      names_(columns_) {
  for (std::string& name : names_) {
    if (is_text_output(name, settings_.options) || name == "id") name.insert(0, "input_");
  }
}

std::vector<Step> TextRecipe::prepare(Rows& rows, const InputFile& input, bool starts_input) const {
  if (rows.lines.empty()) return {};
  if (starts_input && settings_.options.lines && !rows.names_own_files)
    warnings_.add("--lines cuts only plain text files, so each row of a table is one document");
  copy_arrays(rows, input);
  const BatchPtr batch = with_usual_names(rows.batch, input, starts_input);
  std::vector<DataPtr> texts;
  texts.reserve(names_.size());
  for (const std::string& name : names_) texts.push_back(batch->GetColumnByName(name)->data());
  const auto bytes_in = [&](const DataPtr& column, int64_t row) {
    if (!is_valid(*column, row)) return int64_t{0};
    const bool is_text = arrow::is_base_binary_like(column->type->id());
    return is_text ? std::ssize(bytes_at(*column, row)) : weigh(*batch, row, 1) / 8;
  };
  std::vector<Step> steps;
  for (int64_t begin = 0, end = 0; begin < batch->num_rows(); begin = end) {
    int64_t bytes = 0;
    for (; end < batch->num_rows() && bytes < kStepBytes; ++end) {
      for (const DataPtr& column : texts) bytes += bytes_in(column, end);
    }
    Rows part{batch->Slice(begin, end - begin),
              {rows.lines.begin() + begin, rows.lines.begin() + end}};
    const int64_t weight = (weigh(*batch, begin, end - begin) / 8) + bytes;
    steps.push_back({weight, part.lines.back(),
                     [this, part = std::move(part)]() mutable { return run(std::move(part)); }});
  }
  return steps;
}

std::string TextRecipe::id_column(const std::string& named) const {
  if (named.empty()) return "id";
  const std::optional<size_t> text = find_name(columns_, named);
  return text ? names_[*text] : named;
}

bool TextRecipe::takes_empty_ids() const {
  return std::ranges::count(names_, id_column(settings_.id_column)) > 0;
}

BatchPtr TextRecipe::finish(BatchPtr rows, const std::string& split) const {
  for (const std::string& name : names_) {
    if (settings_.options.drop_text)
      rows = unwrap(rows->RemoveColumn(rows->schema()->GetFieldIndex(name)));
  }
  BytesColumn splits;
  for (int64_t row = 0; row < rows->num_rows(); ++row) splits.append(split);
  return with_column(rows, rows->num_columns(), arrow::field("split", arrow::utf8()),
                     splits.finish());
}

std::string TextRecipe::misfit(const TypePtr& type) const {
  if (arrow::is_base_binary_like(type->id())) return "";
  return is_list(*type) ? "text. If it holds chats, name it with --messages-column." : "text";
}

std::optional<size_t> TextRecipe::find_text(const std::vector<std::string>& names,
                                            const std::string& column, const InputFile& input,
                                            bool starts) const {
  const PackOptions& options = settings_.options;
  std::optional<size_t> text = find_name(names, column);
  // That is how a tar's text files come.
  if (!text && options.text_columns.empty() && !options.messages_column && find_name(names, "key"))
    text = find_name(names, "caption");
  if (text || !starts) return text;
  const bool has_chats =
      options.messages_column || find_name(names, "messages") || find_name(names, "conversations");
  fail<DataError>("{} has no column '{}'.{} Its columns are {}. Name the one with the {}.",
                  input.name, printable(column), did_you_mean(column, names), quoted_list(names),
                  has_chats ? "chats with --messages-column" : "text with --text-column");
}

// The texts and the id get one name whatever their letter case, and clashes are renamed.
BatchPtr TextRecipe::with_usual_names(const BatchPtr& batch, const InputFile& input,
                                      bool starts) const {
  const std::vector<std::string> names = batch->schema()->field_names();
  const auto is_output = [&](std::string_view name) {
    return is_text_output(name, settings_.options);
  };
  std::vector<std::string> kept(names.size());
  for (size_t i = 0; i < names.size(); ++i) kept[i] = kept_name(names[i], names, is_output);
  if (const auto id = find_name(names, "id")) kept[*id] = "id";
  std::vector<std::string> missing;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::optional<size_t> text = find_text(names, columns_[i], input, starts);
    if (!text) {
      missing.push_back(names_[i]);
      continue;
    }
    kept[*text] = names_[i];
    const TypePtr type = batch->column_data()[*text]->type;
    if (const std::string wanted = misfit(type); type->id() != arrow::Type::NA && !wanted.empty()) {
      fail<DataError>("{}: the column '{}' is {}, not {}", input.name, printable(names[*text]),
                      type_name(*type), wanted);
    }
  }
  for (const std::string& name : names_) {
    if (std::ranges::count(kept, "id") > 1 || std::ranges::count(kept, name) > 1)
      fail<DataError>("{} has the column 'id' or '{}' twice", input.name, printable(name));
  }
  BatchPtr renamed = unwrap(batch->RenameColumns(kept));
  const DataPtr nulls = arrow::ArrayData::Make(arrow::null(), batch->num_rows(), {nullptr});
  for (const std::string& name : missing)
    renamed = with_column(renamed, 0, arrow::field(name, arrow::null()), nulls);
  return renamed;
}

std::optional<Reject> TextRecipe::fault_at(const arrow::ArrayData& texts, int64_t row,
                                           const std::string& column) {
  if (!is_valid(texts, row)) {
    return Reject{.kind = "no text", .reason = fmt::format("its '{}' is missing or null", column)};
  }
  if (!arrow::is_base_binary_like(texts.type->id())) return std::nullopt;
  const std::string_view fault = Tokenizer::Engine::fault_of(bytes_at(texts, row));
  if (fault.empty()) return std::nullopt;
  return Reject{.kind = "malformed", .reason = std::string(fault)};
}

Rows TextRecipe::run(Rows rows) const {
  for (size_t i = 0; i < names_.size(); ++i) {
    const DataPtr column = rows.batch->GetColumnByName(names_[i])->data();
    std::vector<std::pair<int64_t, Reject>> bad_rows;
    for (int64_t row = 0; row < column->length; ++row) {
      if (auto fault = fault_at(*column, row, columns_[i])) bad_rows.emplace_back(row, *fault);
    }
    rows.reject(std::move(bad_rows));
    if (rows.lines.empty()) return rows;
  }
  add_tokens(rows);
  return rows;
}

void TextRecipe::add_tokens(Rows& rows) const {
  std::vector<std::vector<std::string_view>> texts(names_.size());
  Columns added;
  for (size_t i = 0; i < names_.size(); ++i) {
    const DataPtr column = rows.batch->GetColumnByName(names_[i])->data();
    for (int64_t row = 0; row < column->length; ++row) texts[i].push_back(bytes_at(*column, row));
    add_encoded(
        added, prefix_of(columns_[i], settings_.options),
        tokenizer_.engine().encode(texts[i], {settings_.options.bos, settings_.options.eos}));
  }
  add_columns(rows, added, [&](int64_t row) {
    return texts.size() == 1 ? sha256(texts[0][row]) : sha256(text_for_id(texts, row));
  });
}

void TextRecipe::add_encoded(Columns& columns, const std::string& prefix,
                             const Tokenizer::Engine::Encoded& encoded) const {
  const DataPtr tokens = join_encoded({&encoded, 1}, 1);
  ValueColumn<int64_t> counts;
  for (const int64_t count : encoded.lengths) counts.append(count);
  columns.add(token_field(prefix + "tokens", tokens->type, tokenizer_.info()), tokens);
  columns.add(prefix + "token_count", counts.finish(arrow::int64()));
}

void TextRecipe::add_columns(Rows& rows, const Columns& added, const RowHash& hash) {
  const BatchPtr batch = with_ids(rows.batch, hash);
  Columns columns{batch->schema()->fields(), batch->column_data()};
  for (size_t i = 0; i < added.fields.size(); ++i) columns.add(added.fields[i], added.data[i]);
  rows.batch = columns.finish(batch->num_rows(), batch->schema()->metadata());
}

}  // namespace shardsmith
