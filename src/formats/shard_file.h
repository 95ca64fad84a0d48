#pragma once

// What reading and packing need of a shard format.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/row_index.h"
#include "columns/batch.h"
#include "columns/integer_lists.h"
#include "io/file.h"
#include "io/file_bytes.h"
#include "io/read_ahead.h"

namespace shardsmith {

/// To decode more than this for the sake of one row is slow.
constexpr int64_t kLargePageBytes = 64 << 10;

/// What some columns of a group cost to read, by the file's footer alone.
struct GroupCost {
  /// About their size once decoded, or zero if the footer does not say.
  int64_t bytes = 0;
  /// About what has to be decoded to reach any one row.
  int64_t page_bytes = 0;
};

/// Reads parts of one group's lists of integers, and decodes nothing else. For one thread.
class ListReader {
 public:
  virtual ~ListReader() = default;

  /// Names the pages of a map that a row lies in.
  virtual void add_pages(int64_t row, io::MappedReads& reads) const = 0;
  /// As part_in_place. The result lasts until the next call.
  virtual Integers read(const ListPart& part) = 0;
};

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

  /// It is the same however the file is read, since the order of a pooled shuffle follows from it.
  virtual GroupCost cost(size_t group, int column) const = 0;

  /// Names the parts of a map that are read when these columns of a group are first used. Those of
  /// each round are found from those of the one before.
  static constexpr int kIndexRounds = 2;
  virtual void add_index(size_t /*group*/, std::span<const int> /*columns*/, int /*round*/,
                         io::MappedReads& /*reads*/) const {}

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
    /// If it is set, it names the parts of a map that `run` reads.
    std::function<void(io::MappedReads&)> add_pages;
  };

  /// Cuts the decoding of ascending, disjoint ranges into works that may run at once. Their results
  /// are the rows in order, in any type that conforms to the schema's. The file must outlive them.
  virtual std::vector<Work> decode(size_t group, int column,
                                   std::span<const RowRange> ranges) const = 0;

  /// For a column of lists of integers: each row's length, from offsets or levels alone if it can.
  virtual std::vector<int32_t> list_lengths(size_t group, int column) const;
  /// For such a column. Null where whole rows would cost no more. The file must outlive it.
  virtual std::unique_ptr<ListReader> list_reader(size_t /*group*/, int /*column*/) const {
    return nullptr;
  }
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
