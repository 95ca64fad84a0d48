#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/shard_file.h"
#include "pack/inputs.h"
#include "pack/rows.h"
#include "pack/work_folder.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// The work of making some output rows. It may run on any thread.
struct Step {
  /// About the memory that its result will hold.
  int64_t bytes;
  /// The line of its last row.
  int64_t last_line;
  std::function<Rows()> run;
};

/// Turns a source's rows into a dataset's. Thread-safe.
class Recipe {
 public:
  virtual ~Recipe() = default;

  /// Cuts the work on some rows into steps of bounded size, in row order. It may add rejects to
  /// `rows`. `starts_input` says that they are the input's first, where a column that is missing
  /// stops the pack instead of rejecting rows.
  virtual std::vector<Step> prepare(Rows& rows, const InputFile& input,
                                    bool starts_input) const = 0;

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
  virtual bool makes_whole_batches() const = 0;

  /// Called on the writer's thread after a task's last rows.
  virtual TaskFiles end_task() const { return {}; }
};

/// Whether the images recipe adds a column of this name. An input's is then kept as input_<name>.
bool is_image_output(std::string_view column);

/// The same for the text recipe.
bool is_text_output(std::string_view column);
bool is_cgns_output(std::string_view column);

std::unique_ptr<Recipe> table_recipe();
/// The same recipe, which also stages the arrays that rows of another dataset name.
std::unique_ptr<Recipe> with_copied_arrays(std::unique_ptr<Recipe> recipe, const WorkFolder& work);
std::unique_ptr<Recipe> text_recipe(const Settings& settings, Tokenizer tokenizer);
/// It stages blobs in the work folder, which must outlive it. In an append, `kept` opens rows that
/// are already there.
std::unique_ptr<Recipe> arrays_recipe(const Settings& settings,
                                      const std::optional<std::string>& root,
                                      const WorkFolder& work, int threads, Warnings& warnings,
                                      const std::function<Dataset()>& kept);
std::unique_ptr<Recipe> cgns_recipe(const Settings& settings,
                                    const std::optional<std::string>& root, const WorkFolder& work,
                                    Warnings& warnings);
std::unique_ptr<Recipe> images_recipe(RecipeKind kind, const Settings& settings,
                                      const std::optional<std::string>& root);

}  // namespace shardsmith
