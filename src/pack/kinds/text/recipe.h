#pragma once

#include <array>
#include <optional>

#include "columns/shared_arena.h"
#include "pack/kinds/text/text.h"
#include "tokenizer/engine.h"

namespace shardsmith {

/// The SHA-256 that is a row's id if it has none.
using RowHash = std::function<std::array<uint8_t, 32>(int64_t row)>;

class TextRecipe : public Recipe {
 public:
  TextRecipe(const RecipeContext& context, Tokenizer tokenizer);

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override;
  std::string id_column(const std::string& named) const override;
  bool takes_empty_ids() const override;
  BatchPtr finish(BatchPtr rows, const std::string& split) const override;

 protected:
  /// What a column of this type should have been, or nothing if it will do.
  virtual std::string misfit(const TypePtr& type) const;
  /// There is a row, and none lacks a text or has one that cannot be encoded.
  virtual void add_tokens(Rows& rows) const;

  void add_encoded(Columns& columns, const std::string& prefix,
                   const Tokenizer::Engine::Encoded& encoded) const;
  static void add_columns(Rows& rows, const Columns& added, const RowHash& hash);

  SharedArena arena_;
  Tokenizer tokenizer_;
  /// What the inputs call the texts, and what the dataset does.
  std::vector<std::string> columns_;
  std::vector<std::string> names_;

 private:
  std::optional<size_t> find_text(const std::vector<std::string>& names, const std::string& column,
                                  const InputFile& input, bool starts) const;
  BatchPtr with_usual_names(const BatchPtr& batch, const InputFile& input, bool starts) const;
  static std::optional<Reject> fault_at(const arrow::ArrayData& texts, int64_t row,
                                        const std::string& column);
  Rows run(Rows rows) const;
};

}  // namespace shardsmith
