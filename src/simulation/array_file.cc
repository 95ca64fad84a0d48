#include "simulation/array_file.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/text.h"
#include "columns/builders.h"
#include "formats/arrow_ipc/ipc_file.h"
#include "formats/retired_files.h"

namespace shardsmith {
namespace {

// Smaller arrays are copied together into a batch, since each batch costs some 250 bytes.
constexpr int64_t kOwnBatchBytes = 128 << 10;
constexpr int64_t kJoinedBatchBytes = 1 << 20;

const SchemaPtr& array_file_schema() {
  static const SchemaPtr schema = arrow::schema(
      {arrow::field("hash", arrow::binary()), arrow::field("data", arrow::large_binary())});
  return schema;
}

}  // namespace

ArrayFileWriter::ArrayFileWriter(io::OutputFile file)
    : file_(ipc_writer(std::move(file), array_file_schema())) {}

void ArrayFileWriter::add(const Digest& hash, BufferPtr bytes) {
  const int64_t size = bytes->size();
  if (size >= kOwnBatchBytes) flush();
  pending_.emplace_back(hash, std::move(bytes));
  pending_bytes_ += size;
  bytes_ += size;
  if (size >= kOwnBatchBytes || pending_bytes_ >= kJoinedBatchBytes) flush();
}

void ArrayFileWriter::flush() {
  if (pending_.empty()) return;
  // With the roundest sizes first, every array is aligned for its items without any padding.
  std::ranges::stable_sort(pending_, std::greater(), [](const auto& array) {
    return std::countr_zero<uint64_t>(array.second->size() | 8);
  });
  BytesColumn hashes;
  ListColumn lengths;
  ByteSink joined;
  if (pending_.size() > 1) joined.reserve(pending_bytes_);
  for (const auto& [hash, bytes] : pending_) {
    hashes.append(bytes_of(std::span(hash)));
    lengths.append(bytes->size());
    if (pending_.size() > 1) joined.append(std::string_view(*bytes));
  }
  const BufferPtr data = pending_.size() > 1 ? joined.finish() : pending_[0].second;
  file_->write(arrow::RecordBatch::Make(
      array_file_schema(), std::ssize(pending_),
      {hashes.finish(arrow::binary()), lengths.finish(arrow::large_binary(), data)}));
  pending_.clear();
  pending_bytes_ = 0;
}

ShardFileWriter::Finished ArrayFileWriter::finish() {
  flush();
  return file_->finish();
}

std::vector<ArrayEntry> list_arrays(const BufferPtr& contents, const std::string& path) {
  try {
    const std::unique_ptr<ShardFile> file = open_ipc(contents);
    if (!file->schema()->Equals(*array_file_schema())) throw DataError("it holds no arrays");
    std::vector<ArrayEntry> entries;
    for (size_t group = 0; std::ssize(entries) < file->groups().rows(); ++group) {
      const std::vector<DataPtr>* const columns = file->in_place(group);
      if (columns == nullptr) throw DataError("it is compressed");
      for (int64_t row = 0; row < (*columns)[0]->length; ++row) {
        const std::string_view hash = bytes_at(*(*columns)[0], row);
        const std::string_view data = bytes_at(*(*columns)[1], row);
        ArrayEntry entry{{}, data.data() - contents->data_as<char>(), std::ssize(data)};
        if (hash.size() != entry.hash.size()) throw DataError("a hash has the wrong length");
        std::ranges::copy(hash, entry.hash.begin());
        entries.push_back(entry);
      }
    }
    return entries;
  } catch (const DataError& error) {
    fail<DataError>("{} is damaged: {}", printable(path, 1000), error.what());
  }
}

std::shared_ptr<const io::FileBytes> ArrayFiles::open(const std::string& path) const {
  using Opened = std::pair<std::string, io::FileBytes>;
  const auto key = static_cast<int64_t>(hash64(path));
  auto found = open_.find<Opened>(key);
  if (!found || found->first != path) {
    found = std::make_shared<Opened>(path, open_maybe_retired(path));
    const BufferPtr& contents = found->second.mapped();
    if (contents) io::read_ends_ahead(std::string_view(*contents));
    if (contents && !std::string_view(*contents).ends_with("ARROW1")) {
      fail<DataError>("{} is cut off or damaged", printable(path, 1000));
    }
    open_.put(key, found, kMapWeight);
  }
  return {found, &found->second};
}

}  // namespace shardsmith
