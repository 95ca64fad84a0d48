#pragma once

#include <map>
#include <set>
#include <string>

#include "pack/recipe.h"
#include "simulation/stored_sample.h"

namespace shardsmith {

/// Makes columns of PLAID's globals, so that rows can be filtered on them. For one thread.
class GlobalColumns {
 public:
  explicit GlobalColumns(const RecipeContext& context);

  /// Adds one for each global that is one number or a short text in all steps, unless the row has
  /// its name.
  void add(const StoredSample& sample, Columns& row);

 private:
  Warnings& warnings_;
  /// The globals that earlier rows have without a column, which would be null for those.
  std::set<std::string> passed_over_;
  std::map<std::string, bool> is_text_;
};

}  // namespace shardsmith
