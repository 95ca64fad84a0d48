#include <arrow/array/util.h>
#include <arrow/type_traits.h>

#include "base/hash.h"
#include "base/text.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "formats/json/json_columns.h"
#include "pack/kinds/text/chats.h"
#include "pack/kinds/text/recipe.h"

namespace shardsmith {
namespace {

constexpr size_t kLongestChat = 64 << 20;

using BadRows = std::vector<std::pair<int64_t, Reject>>;

void replace_column(Rows& rows, int position, const DataPtr& column) {
  const FieldPtr field = arrow::field(rows.batch->column_name(position), column->type);
  rows.batch = unwrap(rows.batch->SetColumn(position, field, arrow::MakeArray(column)));
}

class ChatRecipe : public TextRecipe {
 public:
  ChatRecipe(const RecipeContext& context, Tokenizer tokenizer)
      : TextRecipe(context, std::move(tokenizer)),
        renderer_(settings_.options, context.survey, warnings_) {}

 private:
  std::string misfit(const TypePtr& type) const override {
    const bool fits = arrow::is_base_binary_like(storage_of(type)->id()) || is_list(*type);
    return fits ? "" : "a list of messages, or the JSON of one";
  }

  // A line of JSON for each row that is left.
  std::string to_lines(Rows& rows) const {
    std::vector<std::pair<std::string, DataPtr>> members = {
        {"messages", rows.batch->GetColumnByName(names_[0])->data()}};
    for (const std::string_view name : kChatArguments) {
      const auto column = rows.batch->GetColumnByName(std::string(name));
      if (column && name != names_[0]) members.emplace_back(name, column->data());
    }
    const auto system = rows.batch->GetColumnByName("system");
    const auto has_system_prompt = [&](int64_t row) {
      return system && arrow::is_string(system->type_id()) && is_valid(*system->data(), row) &&
             !bytes_at(*system->data(), row).empty();
    };
    std::string lines;
    JsonTokenizer parser;
    BadRows bad_rows;
    for (int64_t row = 0; row < rows.batch->num_rows(); ++row) {
      const size_t start = lines.size();
      std::string fault;
      for (const auto& [name, column] : members) {
        lines.append(lines.size() == start ? "{\"" : ",\"").append(name).append("\":");
        try {
          append_chat_json(lines, *column, row, parser);
        } catch (const BadJson& error) {
          fault = fmt::format("its '{}' cannot be read: {}",
                              name == "messages" ? columns_[0] : name, error.what());
        }
      }
      lines += has_system_prompt(row) ? ",\"has_system_column\":true}\n" : "}\n";
      if (lines.size() - start > kLongestChat) fault = "it is longer than a chat's limit of 64 MiB";
      if (fault.empty()) continue;
      lines.resize(start);
      bad_rows.emplace_back(row, Reject{.kind = "malformed", .reason = fault});
    }
    rows.reject(std::move(bad_rows));
    return lines;
  }

  void store_as_structs(Rows& rows) const {
    const int position = rows.batch->schema()->GetFieldIndex(names_[0]);
    const DataPtr column = rows.batch->column_data()[position];
    if (settings_.options.drop_text || settings_.declared_type(columns_[0]) ||
        !arrow::is_base_binary_like(column->type->id())) {
      return;
    }
    try {
      replace_column(rows, position, messages_from_json(*column));
    } catch (const JsonConflict& conflict) {
      fail<DataError>(
          "the messages in '{0}' do not fit one type: {1}. Pass --column-type {0}=string to store "
          "them as JSON.",
          printable(columns_[0]), conflict.what());
    }
  }

  void add_tokens(Rows& rows) const override {
    RenderedChats rendered;
    renderer_.render(to_lines(rows), rendered);
    rows.tallies = std::move(rendered.tallies);

    tokenizer::MarkedEncoder encoder(renderer_.tokenizer());
    std::vector<std::string_view> texts;
    BadRows bad_rows;
    for (int64_t row = 0; row < std::ssize(rendered.chats); ++row) {
      auto& [marked, reject] = rendered.chats[row];
      if (const auto fault = reject ? "" : encoder.add(marked); !fault.empty())
        reject = {.kind = "no loss mask", .reason = std::string(fault)};
      if (reject) {
        bad_rows.emplace_back(row, std::move(*reject));
      } else {
        texts.push_back(marked.text);
      }
    }
    rows.reject(std::move(bad_rows));
    if (texts.empty()) return;

    store_as_structs(rows);
    const auto [encoded, masks] = encoder.finish();
    Columns added;
    add_encoded(added, "", encoded);
    added.add("loss_mask", masks);
    add_columns(rows, added, [&](int64_t row) { return sha256(texts[row]); });
  }

  ChatRenderer renderer_;
};

}  // namespace

std::unique_ptr<Recipe> chat_recipe(const RecipeContext& context, Tokenizer tokenizer) {
  return std::make_unique<ChatRecipe>(context, std::move(tokenizer));
}

}  // namespace shardsmith
