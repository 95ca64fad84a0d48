#include "load/stages/stage.h"

namespace shardsmith {

std::unique_ptr<Stage> normalize_stage(const Dataset& /*rows*/, const LoaderOptions& /*options*/) {
  return nullptr;
}

}  // namespace shardsmith
