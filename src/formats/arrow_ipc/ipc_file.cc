#include "formats/arrow_ipc/ipc_file.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "formats/arrow_ipc/ipc_writer.h"

namespace shardsmith {

IpcFile::IpcFile(BufferPtr contents, std::string name) : name_(std::move(name)) {
  arrow::ipc::IpcReadOptions options;
  options.use_threads = false;
  const auto stream = std::make_shared<arrow::io::BufferReader>(std::move(contents));
  reader_ = unwrap(arrow::ipc::RecordBatchFileReader::Open(stream, options), name_ + " is damaged");
  schema_ = reader_->schema();

  const auto metadata = reader_->metadata();
  const std::string listed = metadata ? metadata->Get(kBatchRowsKey).ValueOr("") : "";
  for (std::string_view rest = listed; !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    const auto rows = parse_number<uint32_t>(rest.substr(0, comma));
    if (!rows) break;
    starts_.push_back(starts_.back() + *rows);
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  if (std::ssize(starts_) != reader_->num_record_batches() + 1) {
    fail<DataError>("{} is damaged: its footer does not list its batches' rows", name_);
  }
  batches_ = std::vector<std::atomic<BatchPtr*>>(starts_.size() - 1);
  // The first read also loads dictionaries, and is the only one that changes Arrow's reader.
  if (!batches_.empty()) batch(0);
}

IpcFile::~IpcFile() {
  for (const auto& batch : batches_) delete batch.load();
}

const BatchPtr& IpcFile::batch(size_t index) const {
  BatchPtr* known = batches_[index].load(std::memory_order_acquire);
  if (known != nullptr) return *known;

  const std::string subject = name_ + " is damaged";
  auto loaded = std::make_unique<BatchPtr>(
      unwrap(reader_->ReadRecordBatch(static_cast<int>(index)), subject));
  check((*loaded)->Validate(), subject);
  if ((*loaded)->num_rows() != starts_[index + 1] - starts_[index]) {
    fail<DataError>("{}: batch {} has other rows than its footer says", subject, index);
  }
  return batches_[index].compare_exchange_strong(known, loaded.get()) ? *loaded.release() : *known;
}

}  // namespace shardsmith
