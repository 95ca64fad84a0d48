#include <arrow/record_batch.h>

#include <algorithm>

#include "pack/pack_call.h"
#include "shardsmith/compat.h"

namespace shardsmith {
namespace {

bool has_samples(const Input& input) {
  SchemaPtr schema = input.reader ? input.reader->schema() : nullptr;
  if (!input.path.empty() && DatasetFolder(input.path).holds_dataset()) {
    schema = DatasetFolder(input.path).manifest().schema;
  }
  return schema &&
         std::ranges::any_of(schema->fields(), [](auto& field) { return holds_samples(*field); });
}

}  // namespace

PackSummary pack_table(const std::vector<Input>& inputs, const std::string& output,
                       const PackOptions& options) {
  // Only that recipe can store samples.
  if (std::ranges::any_of(inputs, has_samples)) return pack_cgns(inputs, output, options);
  return Pack(RecipeKind::kTable, inputs, output, options).run();
}

PackSummary pack_images(const std::vector<Input>& inputs, const std::string& output,
                        const PackOptions& options) {
  return Pack(RecipeKind::kImages, inputs, output, options).run();
}

PackSummary pack_text(const std::vector<Input>& inputs, const std::string& output,
                      const PackOptions& options) {
  return Pack(RecipeKind::kText, inputs, output, options).run();
}

PackSummary pack_cgns(const std::vector<Input>& inputs, const std::string& output,
                      const PackOptions& options) {
  return Pack(RecipeKind::kCgns, inputs, output, options).run();
}

PackSummary pack_arrays(const std::vector<Input>& inputs, const std::string& output,
                        const PackOptions& options) {
  return Pack(RecipeKind::kArrays, inputs, output, options).run();
}

PackSummary compat::make_arrow(const std::string& csv_root, const std::string& dataset_root,
                               const MakeArrowOptions& options) {
  if (options.start_id < 0) throw UsageError("start_id cannot be negative");
  const PackOptions pack{.append = true,
                         .max_rejects = "100%",
                         .root = ".",
                         .threads = options.threads,
                         .on_progress = options.on_progress};
  const RecordRange range{options.start_id,
                          options.end_id < 0 ? RecordRange().end : options.end_id};
  return Pack(RecipeKind::kCsv2Arrow, {csv_root}, dataset_root, pack, range).run();
}

}  // namespace shardsmith
