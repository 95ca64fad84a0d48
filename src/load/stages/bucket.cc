// Tells each row the size of its bucket.

#include <arrow/buffer.h>

#include <algorithm>

#include "load/stages/stage.h"

namespace shardsmith {
namespace {

class BucketStage : public Stage {
 public:
  void apply(const Draw& draw, Batch& batch) const override {
    batch.tensors.push_back(make_tensor("bucket", "<i8", {std::ssize(draw.items), 2}));
    std::fill_n(batch.tensors.back().bytes->mutable_data_as<Bucket>(), draw.items.size(),
                draw.bucket.value_or(Bucket()));
  }
};

}  // namespace

std::unique_ptr<Stage> bucket_stage(const Dataset& /*rows*/, const LoaderOptions& options) {
  return options.buckets.empty() ? nullptr : std::make_unique<BucketStage>();
}

}  // namespace shardsmith
