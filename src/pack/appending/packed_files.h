#pragma once

// Finding the images, texts, arrays and samples that a dataset holds already, wherever they now
// sort and whatever they are now called.

#include <span>
#include <vector>

#include "pack/appending/history.h"

namespace shardsmith {

/// For each input whose records are files, makes its entry's spans cover exactly the records that
/// the dataset has. Files that the recorded spans do not vouch for are read, and compared with the
/// dataset's rows. `earlier` are the places of the dataset's inputs. Throws ConflictError for a
/// file that has changed.
void recognise_files(std::span<const InputFile> inputs, std::span<InputEntry> entries,
                     const KeptVersion& kept, const Places& earlier, const SourceContext& context);

}  // namespace shardsmith
