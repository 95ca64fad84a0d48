#include "pack/recipe.h"

#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "io/file.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

// Returns the path within the new dataset.
std::string copy_array(const std::string& written, const InputFile& input, const WorkFolder& work) {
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
  const std::string scratch = work.scratch_file();
  io::write_file(scratch, std::string_view(*contents), work.sync());
  io::rename(scratch, work.file(staged_blob_name(blob_path(sum))));
  return blob_path(sum);
}

}  // namespace

std::vector<Step> Recipe::prepare(Rows& rows, const InputFile& input, bool /*starts_input*/) const {
  if (rows.lines.empty()) return {};
  copy_arrays(rows, input);
  return {{weigh(*rows.batch, 0, rows.batch->num_rows()) / 8, rows.lines.back(),
           [kept = Rows{rows.batch, rows.lines}]() mutable { return std::move(kept); }}};
}

void Recipe::copy_arrays(Rows& rows, const InputFile& input) const {
  for (int i = 0; !rows.lines.empty() && i < rows.batch->num_columns(); ++i) {
    if (!holds_arrays(*rows.batch->schema()->field(i))) continue;
    std::vector<DataPtr> columns = rows.batch->column_data();
    BytesColumn paths;
    for (int64_t row = 0; row < columns[i]->length; ++row) {
      is_valid(*columns[i], row)
          ? paths.append(copy_array(std::string(bytes_at(*columns[i], row)), input, work_))
          : paths.append_null();
    }
    columns[i] = paths.finish();
    rows.batch = arrow::RecordBatch::Make(rows.batch->schema(), rows.batch->num_rows(), columns);
  }
}

}  // namespace shardsmith
