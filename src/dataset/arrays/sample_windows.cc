// Windows over the steps of samples.

#include <algorithm>

#include "base/text.h"
#include "columns/blobs.h"
#include "dataset/arrays/axes.h"
#include "dataset/arrays/window_store.h"
#include "dataset/views/views.h"
#include "simulation/stored_sample.h"

namespace shardsmith {
namespace {

void keep_steps(StoredSample& sample, int64_t first, int64_t count) {
  if (count < 0 || count == std::ssize(sample.steps)) return;
  StoredSample kept{.times = {sample.times.begin() + first, sample.times.begin() + first + count},
                    .steps = {sample.steps.begin() + first, sample.steps.begin() + first + count},
                    .files = std::move(sample.files)};
  std::vector<int32_t> used;
  for (const auto& step : kept.steps) used.insert(used.end(), step.begin(), step.end());
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());
  for (const int32_t node : used) kept.nodes.push_back(std::move(sample.nodes[node]));
  for (auto& step : kept.steps) {
    for (int32_t& node : step)
      node = static_cast<int32_t>(std::ranges::lower_bound(used, node) - used.begin());
  }
  sample = std::move(kept);
}

class SampleWindows : public WindowStore {
 public:
  using WindowStore::WindowStore;

 private:
  Chunks cut(int /*column*/, const Chunks& whole, Windows windows, int /*threads*/) const override {
    Chunks result = whole;
    auto window = windows.begin();
    for (DataPtr& chunk : result) {
      if (chunk->length == 0) continue;
      chunk = with_samples_changed(*chunk, [&](StoredSample& sample) {
        keep_steps(sample, window++->origin[0], grid().axes()[0].size);
      });
    }
    return result;
  }
};

}  // namespace

Dataset sample_windows(const Dataset& rows, const WindowOptions& options, Warnings& warnings) {
  const std::vector<WindowAxis> axes = WindowGrid::axes_of(options);
  if (axes.size() > 1 || find_axis({"", {0}, {"time"}}, axes[0].axis) < 0) {
    fail<UsageError>("the one axis of a sample's windows is 'time', not {}",
                     axis_text(axes.back().axis));
  }
  const int column = find_sample_column(*rows.schema());
  arrow::FieldVector fields(rows.schema()->num_fields());
  fields[column] = rows.schema()->field(column);
  std::vector<int64_t> lengths;
  scan_rows(rows.select_columns({fields[column]->name()}),
            [&](int64_t first, const BatchPtr& batch) {
              const arrow::ArrayData& samples = *batch->column_data(0);
              for (int64_t i = 0; i < samples.length; ++i) {
                if (!is_valid(samples, i))
                  fail<DataError>("{}: its sample is null", rows.place_of(first + i));
                lengths.push_back(elements_at(*samples.child_data[0], samples.offset + i).length);
              }
            });
  return Dataset(std::make_shared<SampleWindows>(
      rows, fields, WindowGrid(options, std::move(lengths), warnings)));
}

}  // namespace shardsmith
