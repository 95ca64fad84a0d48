#include "export/sample_export.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "export/splits.h"
#include "io/file.h"
#include "io/folder.h"
#include "shardsmith/inspect.h"

namespace shardsmith {
namespace {

void check_vacant(const std::string& output) {
  const io::Kind kind = io::status(output).kind;
  if (kind != io::Kind::kMissing && (kind != io::Kind::kFolder || !io::list(output).empty())) {
    fail<ConflictError>("{} is not empty. Name a new folder.", printable(output, 1000));
  }
}

void sync_tree(const std::string& folder) {
  for (const io::Entry& entry : io::list(folder)) {
    heartbeat();
    const std::string path = io::join(folder, entry.name);
    entry.kind == io::Kind::kFolder ? sync_tree(path) : io::sync_path(path, io::Sync::kYes);
  }
  io::sync_path(folder, io::Sync::kYes);
}

}  // namespace

SampleExport::SampleExport(const std::string& dataset, const std::string& output,
                           const ExportOptions& options, int passes)
    : output_(io::canonical(output)), meter_(options.quiet, options.on_progress) {
  const DatasetInfo found = info(dataset);
  if (find_sample_column(*found.schema) < 0) {
    fail<DataError>("{} has no column of samples. `pack cgns` makes one.",
                    printable(dataset, 1000));
  }
  for (const std::string& name : splits_to_export(found, options)) {
    visits_ += passes * splits_.emplace(name, open(dataset, {.split = name})).first->second.size();
  }
  if (!io::capabilities(output).renames) throw UsageError("samples are exported to a local folder");
  check_vacant(output);
  io::make_folders(io::parent_of(output_));
  io::sync_way_to(io::parent_of(output_), io::Sync::kYes);
  hidden_ = std::make_unique<io::Replacement>(output_, io::Sync::kYes, io::Kind::kFolder);
  io::make_folders(hidden_->staged());
}

void SampleExport::for_each(
    const std::string& split,
    const std::function<void(int64_t, const Sample&, const BatchPtr&)>& visit) {
  const Dataset& rows = splits_.at(split);
  const int column = find_sample_column(*rows.schema());
  for (int64_t row = 0; row < rows.size(); ++row) {
    heartbeat();
    const BatchPtr batch = unwrap(rows.take({&row, 1})->CombineChunksToBatch());
    try {
      const std::optional<Sample> sample = reader_.read(*batch->column(column), 0);
      if (!sample) throw DataError("it has no sample");
      visit(row, *sample, unwrap(batch->RemoveColumn(column)));
    } catch (const DataError& error) {
      fail<DataError>("row {} of {}: {}", row, split, error.what());
    }
    meter_.fraction = static_cast<double>(++meter_.rows) / static_cast<double>(visits_);
  }
}

std::string SampleExport::file(const std::string& name) const {
  std::string path = io::join(hidden_->staged(), name);
  io::make_folders(io::parent_of(path));
  return path;
}

void SampleExport::write(const std::string& name, std::string_view contents) const {
  io::write_file(file(name), contents, io::Sync::kNo);
}

void SampleExport::publish() {
  sync_tree(hidden_->staged());
  check_vacant(output_);
  hidden_->publish();
}

}  // namespace shardsmith
