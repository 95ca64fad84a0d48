#include "dataset/recorded_tokenizer.h"

#include "base/text.h"
#include "dataset/dataset_folder.h"

namespace shardsmith {

Tokenizer recorded_tokenizer(const std::string& folder, const Tokenizer& given) {
  const DatasetFolder dataset(folder);
  const std::optional<Manifest> manifest = dataset.find_manifest();
  const std::optional<TokenizerInfo> column =
      manifest && manifest->recipe == "text" ? tokenizer_of(*manifest) : std::nullopt;
  if (!column) return given;
  if (std::optional<Tokenizer> same = given.as_recorded(*column)) return *std::move(same);
  fail<ConflictError>(
      "{} was packed with another --tokenizer ({}, not {}), which --append cannot change. {} Pass "
      "--overwrite to replace the dataset.",
      dataset.name(), printable(identity_of(*column)), identity_of(given.info()),
      tokenizer_difference(*column, given.info()));
}

}  // namespace shardsmith
