#pragma once

// What the stages that read samples share.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/warnings.h"
#include "columns/batch.h"
#include "load/stages/stage.h"
#include "simulation/mesh/fields.h"

namespace shardsmith {

/// Thread-safe.
class SampleColumn {
 public:
  /// Throws UsageError if the rows have none.
  SampleColumn(const Dataset& rows, const LoaderOptions& options);

  /// Both throw DataError for a null.
  Sample at(const arrow::RecordBatch& rows, int64_t row) const;
  Sample first_of(const Dataset& rows) const;

  /// The positions of the consecutive steps that a row's seed chooses. Throws DataError.
  std::vector<size_t> choose_steps(const Sample& sample, uint64_t seed) const;

  /// Takes the column out of a batch, and with it those that repeat one of PLAID's globals under
  /// the name of a tensor.
  void remove_from(Batch& batch, const arrow::RecordBatch& rows) const;

 private:
  std::optional<int64_t> steps_;
  SampleReader reader_;
};

/// A field's name, and where the first sample has it.
struct PlannedField {
  std::string name;
  mesh::Location location;
};

/// Those of usual_fields that lie on vertices, cells or particles.
std::vector<PlannedField> plan_usual_fields(const mesh::Mesh& first);

/// Throws DataError if the mesh lacks one, or has it at another location.
std::vector<mesh::Field> find_planned(const mesh::Mesh& mesh,
                                      std::span<const PlannedField> planned);

/// Throws DataError unless a later step has zones of the same sizes as the first.
void check_same_zones(const mesh::Mesh& first, const mesh::Mesh& later, mesh::Location location);

/// For default fields.
void warn_of_left_out(const mesh::Mesh& mesh, std::span<const mesh::Field> fields,
                      Warnings& warnings);
void warn_of_gaps(const mesh::Mesh& mesh, const mesh::Field& field, const std::string& name,
                  std::span<const size_t> zones, Warnings& warnings);

}  // namespace shardsmith
