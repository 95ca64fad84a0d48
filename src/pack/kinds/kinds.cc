// The table of kinds, and the functions that pack each.

#include <arrow/record_batch.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "pack/kinds/shared.h"
#include "pack/pack_call.h"
#include "shardsmith/compat.h"

namespace shardsmith {
namespace {

auto all_kinds() {
  static const Kind table({"table", "Pack rows as they are", "'logs/*.jsonl.gz' -o dataset"});
  return std::array{&images_kind(), &text_kind(), &arrays_kind(),
                    &cgns_kind(),   &table,       &csv2arrow_kind()};
}

bool has_samples(const Input& input) {
  SchemaPtr schema = input.reader ? input.reader->schema() : nullptr;
  if (!input.path.empty() && DatasetFolder(input.path).holds_dataset()) {
    schema = DatasetFolder(input.path).manifest().schema;
  }
  return schema &&
         std::ranges::any_of(schema->fields(), [](auto& field) { return holds_samples(*field); });
}

}  // namespace

const Kind& kind_named(std::string_view name) {
  for (const Kind* const kind : all_kinds()) {
    if (kind->name() == name) return *kind;
  }
  fail<UsageError>("there is no kind of pack called '{}'", printable(name));
}

std::vector<KindSummary> pack_kinds() {
  std::vector<KindSummary> summaries;
  for (const Kind* const kind : all_kinds()) {
    if (!kind->is_drop_in()) summaries.push_back(kind->summary);
  }
  return summaries;
}

PackSummary pack_as(std::string_view kind, const std::vector<Input>& inputs,
                    const std::string& output, const PackOptions& options) {
  // Only that kind can store samples.
  if (kind == "table" && std::ranges::any_of(inputs, has_samples)) kind = "cgns";
  return Pack(kind_named(kind), inputs, output, options).run();
}

PackSummary pack_table(const std::vector<Input>& inputs, const std::string& output,
                       const PackOptions& options) {
  return pack_as("table", inputs, output, options);
}

PackSummary pack_images(const std::vector<Input>& inputs, const std::string& output,
                        const PackOptions& options) {
  return pack_as("images", inputs, output, options);
}

PackSummary pack_text(const std::vector<Input>& inputs, const std::string& output,
                      const PackOptions& options) {
  return pack_as("text", inputs, output, options);
}

PackSummary pack_cgns(const std::vector<Input>& inputs, const std::string& output,
                      const PackOptions& options) {
  return pack_as("cgns", inputs, output, options);
}

PackSummary pack_arrays(const std::vector<Input>& inputs, const std::string& output,
                        const PackOptions& options) {
  return pack_as("arrays", inputs, output, options);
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
  return Pack(csv2arrow_kind(), {csv_root}, dataset_root, pack, range).run();
}

}  // namespace shardsmith
