#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/shard_file.h"
#include "pack/inputs.h"
#include "pack/rows.h"
#include "pack/work_folder.h"

namespace shardsmith {

/// The work of making some output rows. It may run on any thread.
struct Step {
  /// About the memory that its result will hold.
  int64_t bytes;
  /// The line of its last row.
  int64_t last_line;
  std::function<Rows()> run;
};

struct KeptVersion;

/// What a recipe works with. It all outlives the recipe.
struct RecipeContext {
  const Settings& settings;
  const WorkFolder& work;
  Warnings& warnings;
  int threads;
  /// Null unless the pack appends.
  const KeptVersion* kept;
  /// What Kind::survey gave.
  std::string_view survey;
};

/// Turns a source's rows into a dataset's. The base keeps them as they are. Thread-safe.
class Recipe {
 public:
  explicit Recipe(const RecipeContext& context)
      : settings_(context.settings), work_(context.work), warnings_(context.warnings) {}
  virtual ~Recipe() = default;

  /// Cuts the work on some rows into steps of bounded size, in row order. It may add rejects to
  /// `rows`. `starts_input` says that they are the input's first, where a column that is missing
  /// stops the pack instead of rejecting rows.
  virtual std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const;

  /// The column that chooses a row's split, given what the user named, if anything.
  virtual std::string id_column(const std::string& named) const {
    return named.empty() ? "id" : named;
  }
  /// Whether that column's empty text is an id like any other.
  virtual bool takes_empty_ids() const { return false; }

  /// Gives a step's rows their last form, once their split is known.
  virtual BatchPtr finish(BatchPtr rows, const std::string& /*split*/) const { return rows; }

  /// Whether its steps give compact batches, cut by content alone, which may be written as they
  /// are.
  virtual bool makes_whole_batches() const { return false; }

  /// Called on the writer's thread after a task's last rows.
  virtual TaskFiles end_task() const { return {}; }

 protected:
  /// Rows of a dataset of arrays name files of that dataset. This stages those for the new one.
  void copy_arrays(Rows& rows, const InputFile& input) const;

  const Settings& settings_;
  const WorkFolder& work_;
  Warnings& warnings_;
};

}  // namespace shardsmith
