// Rows of a dataset of arrays name files of that dataset, which the new one needs too.

#include <arrow/record_batch.h>

#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "io/file.h"
#include "io/folder.h"
#include "pack/file_finder.h"
#include "pack/kinds/shared.h"

namespace shardsmith {
namespace {

class CopiedArrays : public Recipe {
 public:
  CopiedArrays(std::unique_ptr<Recipe> inner, const WorkFolder& work)
      : inner_(std::move(inner)), work_(work) {}

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override {
    for (int i = 0; !rows.lines.empty() && i < rows.batch->num_columns(); ++i) {
      if (!holds_arrays(*rows.batch->schema()->field(i))) continue;
      std::vector<DataPtr> columns = rows.batch->column_data();
      BytesColumn paths;
      for (int64_t row = 0; row < columns[i]->length; ++row) {
        is_valid(*columns[i], row)
            ? paths.append(copy(std::string(bytes_at(*columns[i], row)), input))
            : paths.append_null();
      }
      columns[i] = paths.finish();
      rows.batch = arrow::RecordBatch::Make(rows.batch->schema(), rows.batch->num_rows(), columns);
    }
    return inner_->prepare(rows, input, starts_input);
  }

  std::string id_column(const std::string& named) const override {
    return inner_->id_column(named);
  }
  bool takes_empty_ids() const override { return inner_->takes_empty_ids(); }
  BatchPtr finish(BatchPtr rows, const std::string& split) const override {
    return inner_->finish(std::move(rows), split);
  }
  bool makes_whole_batches() const override { return inner_->makes_whole_batches(); }
  TaskFiles end_task() const override { return inner_->end_task(); }

 private:
  // Returns the path within the new dataset.
  std::string copy(const std::string& written, const InputFile& input) const {
    heartbeat();
    auto found = find_file(written, input, {});
    if (!found) found = find_file("../" + written, input, {});
    if (!found)
      fail<NotFoundError>("{}: the array {} does not exist", input.name, printable(written, 1000));
    const BufferPtr contents = io::map_file(found->path);
    const std::string sum = checksum(std::string_view(*contents));
    if (io::name_of(written).find(sum) == std::string::npos) {
      fail<DataError>("{} is damaged: its checksum differs", found->path);
    }
    const std::string scratch = work_.scratch_file();
    io::OutputFile file(scratch, work_.sync());
    file.write(std::string_view(*contents));
    file.close();
    io::rename(scratch, work_.file(staged_blob_name(blob_path(sum))));
    return blob_path(sum);
  }

  std::unique_ptr<Recipe> inner_;
  const WorkFolder& work_;
};

}  // namespace

std::unique_ptr<Recipe> with_copied_arrays(std::unique_ptr<Recipe> recipe, const WorkFolder& work) {
  return std::make_unique<CopiedArrays>(std::move(recipe), work);
}

}  // namespace shardsmith
