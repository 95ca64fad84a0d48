#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include <map>

#include "base/heartbeat.h"
#include "dataset/arrays/numbers.h"
#include "dataset/arrays/summaries.h"
#include "simulation/mesh/fields.h"
#include "simulation/sample_state.h"

namespace shardsmith {

std::vector<Summary> summarize_fields(const SampleReader& reader, const arrow::ArrayData& samples,
                                      int64_t row,
                                      const std::optional<std::vector<std::string>>& fields,
                                      const std::optional<AxisName>& axis) {
  const std::optional<Sample> sample = reader.read(*arrow::MakeArray(samples.Copy()), row);
  if (!sample) return {};
  std::vector<Summary> found;
  for (const std::string& field : fields ? *fields : usual_fields(*sample)) {
    std::map<const StoredNode*, int64_t> uses;
    for (size_t step = 0; step < sample->times().size(); ++step, heartbeat()) {
      for (const StoredNode* const node : field_nodes(*sample, field, step)) ++uses[node];
    }
    Summary summary{field};
    for (const auto& [used, times] : uses) {
      heartbeat();
      const StoredNode& node = *used;
      const Dtype dtype = parse_dtype(node.dtype);
      if (!fields && !is_real_number(dtype)) continue;
      require_real(field, dtype);
      // The values lie in Fortran order.
      const int place = axis ? find_axis({field, node.shape}, *axis) : -1;
      const int rank = static_cast<int>(node.shape.size());
      const BufferPtr values = sample->state().bytes_of(node);
      ChannelMoments moments = ChannelMoments::of(dtype, std::string_view(*values),
                                                  {node.shape.rbegin(), node.shape.rend()},
                                                  place < 0 ? -1 : rank - 1 - place);
      if (place >= 0) moments.axis = place - rank;
      for (Moments& own : moments.channels) {
        own.count *= times;
        own.squares *= static_cast<double>(times);
      }
      summary.moments.add(moments);
    }
    if (!summary.moments.channels.empty()) found.push_back(std::move(summary));
  }
  return found;
}

}  // namespace shardsmith
