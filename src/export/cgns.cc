#include <arrow/record_batch.h>

#include "columns/batch.h"
#include "columns/builders.h"
#include "export/sample_export.h"
#include "formats/cgns/file.h"
#include "formats/shard_file.h"
#include "io/folder.h"
#include "simulation/sample_state.h"

namespace shardsmith {
namespace {

// The row, with the path of its sample and, unless one file tells them, its times.
BatchPtr listed(const arrow::RecordBatch& others, const std::string& path,
                const StoredSample& sample) {
  const std::vector<std::string> names = others.schema()->field_names();
  const auto is_added = [](std::string_view name) { return name == "cgns"; };
  arrow::FieldVector fields;
  for (const FieldPtr& field : others.schema()->fields()) {
    fields.push_back(field->WithName(kept_name(field->name(), names, is_added)));
  }
  BytesColumn paths;
  paths.append(path);
  ValueColumn<double> values;
  ListColumn times;
  if (sample.whole && sample.times.size() > 1) {
    times.append_null();
  } else {
    for (const double time : sample.times) values.append(time);
    times.append(std::ssize(sample.times));
  }
  const TypePtr list = arrow::list(arrow::float64());
  fields.insert(fields.end(),
                {arrow::field("cgns", arrow::utf8()), arrow::field("sample_times", list)});
  std::vector<DataPtr> columns = others.column_data();
  columns.insert(columns.end(),
                 {paths.finish(), times.finish(list, values.finish(arrow::float64()))});
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields), others.schema()->metadata()), 1,
                                  std::move(columns));
}

}  // namespace

void export_cgns(const std::string& dataset, const std::string& output,
                 const ExportOptions& options) {
  SampleExport work(dataset, output, options, 1);
  for (const auto& entry : work.splits()) {
    const std::string& split = entry.first;
    std::unique_ptr<ShardFileWriter> table;
    work.for_each(split, [&](int64_t row, const Sample& sample, const BatchPtr& others) {
      const StoredSample& stored = sample.state().stored;
      const std::string name = fmt::format("sample_{:09}{}", row, stored.whole ? ".cgns" : "");
      if (stored.whole) cgns::write_file(work.file(io::join(split, name)), sample.tree());
      for (size_t step = 0; !stored.whole && step < stored.times.size(); ++step) {
        cgns::write_file(work.file(fmt::format("{}/{}/step_{:09}.cgns", split, name, step)),
                         sample.tree(stored.times[step]));
      }
      const BatchPtr listing = listed(*others, name, stored);
      if (!table) {
        table = shard_file_writer(
            "arrow", io::OutputFile(work.file(split + "/metadata.arrow"), io::Sync::kNo),
            listing->schema(), 1);
      }
      table->write(listing);
    });
    if (table) table->finish().file.close();
  }
  work.publish();
}

}  // namespace shardsmith
