// What the exports of samples share.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/progress.h"
#include "columns/batch.h"
#include "io/replacement.h"
#include "shardsmith/dataset.h"
#include "shardsmith/exports.h"
#include "shardsmith/sample.h"

namespace shardsmith {

class SampleExport {
 public:
  /// Opens the dataset, and starts a hidden folder beside `output`. The rows will be visited
  /// `passes` times.
  SampleExport(const std::string& dataset, const std::string& output, const ExportOptions& options,
               int passes);

  const std::map<std::string, Dataset>& splits() const { return splits_; }

  /// Gives each row's number, sample and other columns. A DataError gets the row's place.
  void for_each(const std::string& split,
                const std::function<void(int64_t, const Sample&, const BatchPtr&)>& visit);

  /// The path to write a file to, whose folder then exists.
  std::string file(const std::string& name) const;
  void write(const std::string& name, std::string_view contents) const;

  /// Syncs every file, and gives the folder its name.
  void publish();

 private:
  std::map<std::string, Dataset> splits_;
  std::string output_;
  std::unique_ptr<io::Replacement> hidden_;
  SampleReader reader_;
  ProgressMeter meter_;
  int64_t visits_ = 0;
};

}  // namespace shardsmith
