// The files of PLAID's hf_datasets back end.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/hashed_stream.h"
#include "shardsmith/detail/plaid_survey.h"
#include "simulation/plaid/flat_sample.h"

namespace arrow::ipc {
class RecordBatchWriter;
}

namespace shardsmith::plaid {

/// Decides what is a column and what a constant. Throws DataError for what PLAID cannot hold.
class HfPlan {
 public:
  explicit HfPlan(std::map<std::string, compat::PlaidSurvey> splits);

  /// The contents of every file but the tables and infos.yaml, by their paths.
  std::map<std::string, std::string> files() const;

  const SchemaPtr& schema() const { return schema_; }
  BatchPtr row_of(const FlatSample& sample) const;

 private:
  void add_constants(const std::string& split, std::map<std::string, std::string>& files) const;

  std::map<std::string, compat::PlaidSurvey> splits_;
  /// With the type that holds every split's values.
  std::map<std::string, compat::PlaidFeature> columns_;
  SchemaPtr schema_;
};

/// Writes a split's rows as `datasets` saves them.
class HfTableWriter {
 public:
  /// `path_of` gives the path for a file of the split's folder.
  HfTableWriter(SchemaPtr schema, std::function<std::string(const std::string&)> path_of);

  void write(const arrow::RecordBatch& row);
  /// Returns the contents of state.json.
  std::string finish(const std::string& split);

 private:
  void close();

  SchemaPtr schema_;
  std::function<std::string(const std::string&)> path_of_;
  std::shared_ptr<HashedStream> file_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
  std::vector<std::string> names_;
  Hasher contents_;
};

}  // namespace shardsmith::plaid
