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

  std::string id_column(const std::string& named) const override {
    return named.empty() ? "id" : named;
  }
  bool makes_whole_batches() const override { return false; }
};

}  // namespace

std::string kept_name(const std::string& name, const std::vector<std::string>& names,
                      const std::function<bool(std::string_view)>& is_added) {
  std::string kept = name;
  while (is_added(kept) || (kept != name && std::ranges::count(names, kept) > 0)) {
    kept.insert(0, "input_");
  }
  return kept;
}

std::unique_ptr<Recipe> table_recipe() { return std::make_unique<TableRecipe>(); }

}  // namespace shardsmith
