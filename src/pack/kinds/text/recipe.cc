#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/shared_arena.h"
#include "columns/tokens.h"
#include "columns/type_names.h"
#include "pack/kinds/text/text.h"
#include "tokenizer/engine.h"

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
BatchPtr with_ids(const BatchPtr& batch, std::span<const std::string_view> texts) {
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
    ids.append(has_id(row) ? id_text(*given, row) : to_hex(sha256(texts[row])));
  }
  const DataPtr column = ids.finish();
  if (given && !is_text) check(arrow::MakeArray(column)->ValidateFull(), "the column 'id'");
  return with_column(batch, std::max(position, 0), arrow::field("id", column->type), column,
                     given != nullptr);
}

class TextRecipe : public Recipe {
 public:
  TextRecipe(const RecipeContext& context, Tokenizer tokenizer)
      : Recipe(context), tokenizer_(std::move(tokenizer)), column_(text_column_of(settings_)) {
    if (is_text_output(column_) || column_ == "id") text_name_ = "input_" + column_;
  }

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override {
    if (rows.lines.empty()) return {};
    copy_arrays(rows, input);
    const BatchPtr batch = with_usual_names(rows.batch, input, starts_input);
    const arrow::ArrayData& texts = *batch->GetColumnByName(text_name_)->data();
    std::vector<Step> steps;
    for (int64_t begin = 0, end = 0; begin < texts.length; begin = end) {
      int64_t bytes = 0;
      for (; end < texts.length && bytes < kStepBytes; ++end) {
        if (is_valid(texts, end)) bytes += std::ssize(bytes_at(texts, end));
      }
      Rows part{batch->Slice(begin, end - begin),
                {rows.lines.begin() + begin, rows.lines.begin() + end}};
      const int64_t weight = (weigh(*batch, begin, end - begin) / 8) + bytes;
      steps.push_back({weight, part.lines.back(),
                       [this, part = std::move(part)]() mutable { return run(std::move(part)); }});
    }
    return steps;
  }

  std::string id_column(const std::string& named) const override {
    if (named.empty()) return "id";
    return name_key(named) == name_key(column_) ? text_name_ : named;
  }
  bool takes_empty_ids() const override { return id_column(settings_.id_column) == text_name_; }

  BatchPtr finish(BatchPtr rows, const std::string& split) const override {
    if (settings_.options.drop_text) {
      rows = unwrap(rows->RemoveColumn(rows->schema()->GetFieldIndex(text_name_)));
    }
    BytesColumn splits;
    for (int64_t row = 0; row < rows->num_rows(); ++row) splits.append(split);
    return with_column(rows, rows->num_columns(), arrow::field("split", arrow::utf8()),
                       splits.finish());
  }

 private:
  // The text and the id get one name whatever their letter case, and clashes are renamed.
  BatchPtr with_usual_names(const BatchPtr& batch, const InputFile& input, bool starts) const {
    const std::vector<std::string> names = batch->schema()->field_names();
    std::optional<size_t> text = find_name(names, column_);
    // That is how a tar's text files come.
    if (!text && !settings_.options.text_column && find_name(names, "key"))
      text = find_name(names, "caption");
    if (!text && starts) {
      fail<DataError>(
          "{} has no column '{}'.{} Its columns are {}. Name the one with the text with "
          "--text-column.",
          input.name, printable(column_), did_you_mean(column_, names), quoted_list(names));
    }
    std::vector<std::string> kept(names.size());
    for (size_t i = 0; i < names.size(); ++i) kept[i] = kept_name(names[i], names, is_text_output);
    if (const auto id = find_name(names, "id")) kept[*id] = "id";
    if (text) kept[*text] = text_name_;
    if (std::ranges::count(kept, "id") > 1 || std::ranges::count(kept, text_name_) > 1) {
      fail<DataError>("{} has the column 'id' or '{}' twice", input.name, printable(text_name_));
    }
    BatchPtr renamed = unwrap(batch->RenameColumns(kept));
    const DataPtr nulls = arrow::ArrayData::Make(arrow::null(), batch->num_rows(), {nullptr});
    if (!text) return with_column(renamed, 0, arrow::field(text_name_, arrow::null()), nulls);
    const arrow::DataType& type = *batch->column_data()[*text]->type;
    if (type.id() != arrow::Type::NA && !arrow::is_base_binary_like(type.id())) {
      fail<DataError>("{}: the column '{}' is {}, not text", input.name, printable(names[*text]),
                      type_name(type));
    }
    return renamed;
  }

  Rows run(Rows rows) const {
    const DataPtr column = rows.batch->GetColumnByName(text_name_)->data();
    std::vector<std::string_view> texts;
    std::vector<std::pair<int64_t, Reject>> bad_rows;
    for (int64_t row = 0; row < column->length; ++row) {
      if (!is_valid(*column, row)) {
        bad_rows.emplace_back(
            row, Reject{.kind = "no text",
                        .reason = fmt::format("its '{}' is missing or null", column_)});
      } else if (const auto fault = Tokenizer::Engine::fault_of(bytes_at(*column, row));
                 !fault.empty()) {
        bad_rows.emplace_back(row, Reject{.kind = "malformed", .reason = std::string(fault)});
      } else {
        texts.push_back(bytes_at(*column, row));
      }
    }
    rows.reject(std::move(bad_rows));
    if (texts.empty()) return rows;

    const auto encoded =
        tokenizer_.engine().encode(texts, {settings_.options.bos, settings_.options.eos});
    const DataPtr tokens = join_encoded({&encoded, 1}, 1);
    ValueColumn<int64_t> counts;
    for (const int64_t count : encoded.lengths) counts.append(count);
    const BatchPtr batch = with_ids(rows.batch, texts);
    Columns columns{batch->schema()->fields(), batch->column_data()};
    columns.add(token_field("tokens", tokens->type, tokenizer_.info()), tokens);
    columns.add("token_count", counts.finish(arrow::int64()));
    rows.batch = columns.finish(batch->num_rows(), batch->schema()->metadata());
    return rows;
  }

  SharedArena arena_;
  Tokenizer tokenizer_;
  /// What the inputs call the text, and what the dataset does.
  std::string column_;
  std::string text_name_ = column_;
};

}  // namespace

bool is_text_output(std::string_view column) {
  return is_one_of(column, {"tokens", "token_count", "split"});
}

std::unique_ptr<Recipe> text_recipe(const RecipeContext& context, Tokenizer tokenizer) {
  return std::make_unique<TextRecipe>(context, std::move(tokenizer));
}

}  // namespace shardsmith
