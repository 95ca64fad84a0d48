#include <algorithm>

#include "pack/recipes/recipe.h"

namespace shardsmith {
namespace {

class TableRecipe : public Recipe {
 public:
  std::vector<Step> prepare(Rows& rows, const InputFile& /*input*/,
                            bool /*starts_input*/) const override {
    if (rows.lines.empty()) return {};
    return {{weigh(*rows.batch, 0, rows.batch->num_rows()) / 8, rows.lines.back(),
             [kept = Rows{rows.batch, rows.lines}]() mutable { return std::move(kept); }}};
  }

  bool makes_whole_batches() const override { return false; }
};

}  // namespace

std::unique_ptr<Recipe> table_recipe() { return std::make_unique<TableRecipe>(); }

}  // namespace shardsmith
