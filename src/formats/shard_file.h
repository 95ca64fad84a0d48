#pragma once

// What reading and packing need of a shard format.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/row_index.h"
#include "columns/batch.h"
#include "columns/cells.h"
#include "io/file.h"
#include "io/file_bytes.h"

namespace shardsmith {

/// One file, read in place. Thread-safe. It throws DataError for damage, without the file's name.
class ShardFile {
 public:
  virtual ~ShardFile() = default;

  /// "arrow" or "parquet"
  virtual std::string_view format() const = 0;
  virtual const SchemaPtr& schema() const = 0;
  /// Its record batches or row groups.
  virtual const RowIndex& groups() const = 0;
  /// About the memory that it holds.
  virtual int64_t memory() const = 0;
  /// Why single rows are slow to read, or nothing.
  virtual std::string slowness() const = 0;

  /// The columns of a group where they lie in the file, or null if they have to be decoded. The
  /// offsets in them are not checked.
  virtual const std::vector<DataPtr>* in_place(size_t group) const = 0;

  /// About the size of some rows of a group once decoded, or zero if that is not known.
  virtual int64_t decoded_bytes(size_t /*group*/, int /*column*/, RowRange /*rows*/) const {
    return 0;
  }

  /// Decoding rows of one column of one group.
  struct Work {
    /// About the bytes that it decodes.
    int64_t cost;
    std::function<std::vector<DataPtr>()> run;
  };

  /// Cuts the decoding of ascending, disjoint ranges into works that may run at once. Their results
  /// are the rows in order, in any type that conforms to the schema's. The file must outlive them.
  virtual std::vector<Work> decode(size_t group, int column,
                                   std::span<const RowRange> ranges) const = 0;
};

/// Knows Arrow's IPC file and stream formats, and Parquet, by their content.
std::unique_ptr<ShardFile> open_shard_file(const io::FileBytes& file);

/// A record batch is closed at about this size.
constexpr int64_t kBatchBytes = 16 << 20;

/// Writes one file, and its checksum on the way.
class ShardFileWriter {
 public:
  virtual ~ShardFileWriter() = default;

  /// The batch must be compact, as gather() leaves it, for the bytes to follow from its values.
  virtual void write(const BatchPtr& batch) = 0;

  /// About the size of the batches that it wants.
  virtual int64_t batch_bytes() const { return kBatchBytes; }

  /// No less than the size of the file if one more batch were written, leaving out its values. For
  /// Parquet, an estimate.
  virtual int64_t size_with_empty_batch() const = 0;

  struct Finished {
    io::OutputFile file;  // Still to be closed.
    std::string checksum;
  };
  virtual Finished finish() = 0;
};

/// The file's bytes do not depend on the threads that it may use.
std::unique_ptr<ShardFileWriter> shard_file_writer(std::string_view format, io::OutputFile file,
                                                   const SchemaPtr& schema, int threads);

/// Whether these first bytes are those of that format.
bool starts_parquet(std::string_view head);
bool starts_ipc_file(std::string_view head);
bool starts_ipc_stream(std::string_view head);

}  // namespace shardsmith
