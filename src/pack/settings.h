#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "columns/buffers.h"
#include "shardsmith/pack.h"

namespace shardsmith {

enum class RecipeKind : uint8_t { kTable, kImages, kCsv2Arrow, kText, kArrays, kCgns };
inline bool is_of_images(RecipeKind recipe) {
  return recipe == RecipeKind::kImages || recipe == RecipeKind::kCsv2Arrow;
}
std::string recipe_name(RecipeKind recipe);

/// The options that decide a dataset's bytes, with defaults filled in. An empty text is unset.
struct Settings {
  std::string format = "arrow";
  int64_t shard_rows = 100'000'000;
  int64_t shard_size = 512'000'000;
  std::string split;
  double validation = 0;
  double test = 0;
  std::string id_column;
  std::string encoding;
  std::string delimiter;
  std::map<std::string, std::string> column_type;
  std::string image_column;
  bool hf_images = false;

  /// Its identity. It is set for text, and for nothing else, as are those below.
  std::string tokenizer;
  std::string text_column;
  bool bos = false;
  bool eos = false;
  /// The ids that those two add, or -1.
  int64_t bos_token = -1;
  int64_t eos_token = -1;
  bool parse_special = false;
  bool drop_text = false;
  bool lines = false;

  /// True for arrays, for which alone those below are set.
  bool arrays = false;
  std::vector<std::string> array_column;
  std::string name;
  Shape chunks;
  Shape blocks;
  Shape patch;
  std::string codec;
  int level = -1;
  std::vector<std::string> filters;
  ArrayLayout layout() const;

  /// Whether the recipe is cgns, which alone has the next three.
  bool samples = false;
  std::string sample_column;
  std::string sample_per;
  bool float32 = false;

  bool operator==(const Settings&) const = default;

  /// The type that `column_type` gives this column, whatever its letter case; else null.
  TypePtr declared_type(std::string_view column) const;
};

Settings default_settings(RecipeKind recipe);

/// `settings` with each option that is set. Throws UsageError for one that is wrong.
Settings with_options(Settings settings, RecipeKind recipe, const PackOptions& options);

/// `kept` with those of `wanted` that an append may not change.
Settings with_fixed_settings(Settings kept, const Settings& wanted);

std::string to_json(const Settings& settings);
Settings parse_settings(const std::string& json);

/// The flags in which two settings differ, such as "--shard-rows, --test".
std::string differing_flags(const Settings& first, const Settings& second);

/// The advice that ends a message about a column's type.
std::string column_type_advice(std::string_view column);

}  // namespace shardsmith
