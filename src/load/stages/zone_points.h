#pragma once

#include "load/stages/samples.h"
#include "simulation/mesh/mesh_cache.h"

namespace shardsmith {

/// Ascending, and each at most once unless more are wanted than there are.
std::vector<int64_t> choose_points(int64_t wanted, int64_t count, uint64_t seed);

/// Reads fields that lie in several zones, or on both vertices and cells. The fields of each
/// location share one choice of points, which count through their zones in turn. Thread-safe.
class ZonePoints {
 public:
  /// With no names, it takes the usual fields. Null unless each is a field of the sample's zones.
  static std::unique_ptr<ZonePoints> plan(const Sample& first, std::span<const std::string> names,
                                          std::optional<int64_t> points);

  /// The fields, `times`, and then those that say which points were chosen.
  const std::vector<std::string>& tensor_names() const { return names_; }

  /// Fills in row `i` of `count`, in all those tensors but `times`.
  void read(const Sample& sample, std::span<const size_t> steps, uint64_t seed, size_t i,
            size_t count, std::span<BatchTensor> tensors, Warnings& warnings) const;

 private:
  struct Row;
  void read_location(const Row& row, size_t number) const;

  std::optional<int64_t> points_;
  bool is_usual_ = false;
  std::vector<PlannedField> fields_;
  std::vector<mesh::Location> locations_;
  /// Of the cells' centres. Empty if the batch has none.
  std::vector<std::string> axes_;
  std::vector<std::string> names_;
  mesh::MeshCache cache_;
};

}  // namespace shardsmith
