#include "pack/kinds/cgns/array_stager.h"

#include <arrow/buffer.h>

#include <algorithm>

#include "base/heartbeat.h"
#include "columns/blobs.h"
#include "io/file.h"
#include "io/folder.h"
#include "pack/work_folder.h"

namespace shardsmith {
namespace {

constexpr int64_t kFirstArrayFile = int64_t{16} << 20;
constexpr int64_t kLargestArrayFile = int64_t{256} << 20;

BlobEntry stage(const WorkFolder& work, const std::string& scratch,
                ShardFileWriter::Finished& finished) {
  BlobEntry entry{blob_path(finished.checksum, "arrow"), finished.file.size(), finished.checksum};
  finished.file.close();
  io::rename(scratch, work.file(staged_blob_name(entry.path)));
  return entry;
}

}  // namespace

ArrayStager::ArrayStager(const WorkFolder& work, int64_t largest_file)
    : work_(work), largest_file_(std::min(largest_file, kLargestArrayFile)) {}

void ArrayStager::put(const Digest& hash, bool is_mesh, const std::function<BufferPtr()>& load) {
  if (is_kept_.contains(hash)) return;
  BufferPtr bytes = load();
  Stream& stream = streams_[is_mesh ? 0 : 1];
  if (!stream.writer) {
    stream.scratch = work_.scratch_file();
    stream.writer.emplace(io::OutputFile(stream.scratch, work_.sync()));
    stream.limit = std::min(std::max(kFirstArrayFile, 2 * stream.limit), largest_file_);
  }
  stream.writer->add(hash, std::move(bytes));
  is_kept_.emplace(hash, false);
  if (stream.writer->bytes() >= stream.limit) close(stream);
}

void ArrayStager::close(Stream& stream) {
  if (!stream.writer) return;
  auto finished = std::make_shared<ShardFileWriter::Finished>(stream.writer->finish());
  stream.writer.reset();
  closer_.then([this, scratch = stream.scratch, finished] {
    files_.push_back(stage(work_, scratch, *finished));
  });
}

void ArrayStager::keep(const StoredSample& sample) {
  for (const StoredNode& node : sample.nodes) {
    if (node.is_in_file()) is_kept_.at(node.hash) = true;
  }
}

std::vector<BlobEntry> ArrayStager::end_task() {
  for (Stream& stream : streams_) {
    close(stream);
    stream.limit = 0;
  }
  const bool has_strays = std::ranges::any_of(is_kept_, [](auto& entry) { return !entry.second; });
  std::vector<BlobEntry> files;
  closer_.drain();
  for (std::optional<BlobEntry> file : std::exchange(files_, {})) {
    if (has_strays) {
      file = keep_arrays(work_, *file, [&](const Digest& hash) { return is_kept_.at(hash); });
    }
    if (file) files.push_back(std::move(*file));
  }
  is_kept_.clear();
  return files;
}

std::optional<BlobEntry> keep_arrays(const WorkFolder& work, const BlobEntry& file,
                                     const std::function<bool(const Digest&)>& is_wanted,
                                     std::string path) {
  const bool is_staged = path.empty();
  if (is_staged) path = work.file(staged_blob_name(file.path));
  const BufferPtr contents = io::map_file(path);
  std::vector<ArrayEntry> arrays = list_arrays(contents, path);
  if (std::erase_if(arrays, [&](const ArrayEntry& array) { return !is_wanted(array.hash); }) == 0) {
    return file;
  }
  if (arrays.empty()) return {};
  // The copy gets a checksum of its own, which must not vouch for damaged bytes.
  if (io::checksum_file(path) != file.checksum) {
    if (!is_staged) fail<DataError>("{} is damaged: its checksum differs", path);
    fail<DataError>("{} was damaged after it was staged. Remove it and run this again.", path);
  }

  const std::string scratch = work.scratch_file();
  ArrayFileWriter writer(io::OutputFile(scratch, work.sync()));
  for (const ArrayEntry& array : arrays) {
    heartbeat();
    writer.add(array.hash, arrow::SliceBuffer(contents, array.offset, array.bytes));
  }
  ShardFileWriter::Finished finished = writer.finish();
  return stage(work, scratch, finished);
}

}  // namespace shardsmith
