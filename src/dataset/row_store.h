#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/row_index.h"
#include "columns/batch.h"
#include "columns/cells.h"
#include "columns/integer_lists.h"

namespace shardsmith {

/// One column of a result, in one array or more.
using Chunks = std::vector<DataPtr>;

struct Mixture;

struct ShardSummary {
  std::string path;
  int64_t rows;
  /// Negative if it is not known.
  int64_t tokens;
  int64_t bytes;
};

/// A folder of shards, by its canonical path, and the split that they were read as.
struct Origin {
  std::string folder;
  std::string split;

  auto operator<=>(const Origin&) const = default;
};
using Origins = std::set<Origin>;

/// What the caller of a read asks of every store on the way down.
struct ReadContext {
  /// The most that it may compute on. Zero is as for thread_count.
  int threads = 0;
  /// Large binary values are then handed over where they lie in a map, after being brought into
  /// memory, instead of being copied.
  bool shares_large_values = false;
  /// Arrays may then be handed over as they were decoded, instead of being joined.
  bool keeps_decoded_arrays = false;
};

/// A record batch or row group, or any run of rows that are each cheap to reach.
struct RowGroup {
  RowRange rows;
  /// About the size of some columns once decoded, or zero if footers do not say.
  int64_t bytes = 0;
  /// About what has to be decoded to reach any one of its rows.
  int64_t page_bytes = 0;
};

class RowStore;
/// Is given rows of a store that is no view, and those of the wanted columns that come from it.
using SourceVisitor = std::function<void(const RowStore&, std::span<const int>, RowRange)>;
/// Is given a part's position, and its elements, which last for the call.
using PartVisitor = std::function<void(size_t, const Integers&)>;

/// Where a Dataset's rows come from. Thread-safe.
class RowStore {
 public:
  virtual ~RowStore() = default;

  virtual const SchemaPtr& schema() const = 0;
  virtual int64_t size() const = 0;
  virtual std::string version() const { return ""; }
  /// Unless a store knows better: a hash of its size, its schema and a few hundred of its rows.
  virtual std::string fingerprint() const;
  virtual std::string place_of(int64_t row) const;
  virtual int64_t source_row(int64_t row) const { return row; }

  /// About the size of what read() would give, or zero where finding out would cost too much. It
  /// may stop counting once it has passed `limit`.
  virtual int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                                int64_t limit) const = 0;

  /// Adds the files that its rows are chosen from.
  virtual void add_origins(Origins& /*origins*/) const {}

  /// Empty unless its rows are exactly those of some files, in order.
  virtual std::vector<ShardSummary> shards() const { return {}; }

  /// Whether it is a mix or a view of one, and the mix if it is one itself.
  virtual bool has_mixture() const { return false; }
  virtual const Mixture* mixture() const { return nullptr; }
  /// Whether it is a mix with phases, or a view of one.
  virtual bool has_phases() const { return false; }

  /// For each column, the ranges' rows in order: copies, but see ReadContext. The ranges lie
  /// within the store.
  virtual std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                                   const ReadContext& context) const = 0;

  /// A row that exists, and any number of those after it, as they lie in a table in memory. The run
  /// has no array if they have to be read.
  virtual Run run_in_memory(int64_t /*row*/, int /*column*/) const { return {}; }

  /// Follows the rows, in order, through every view.
  virtual void trace(std::span<const RowRange> ranges, std::span<const int> columns,
                     const SourceVisitor& visit) const {
    for (const RowRange& range : ranges) visit(*this, columns, range);
  }

  // The rest is for the stores that trace() leads to.

  /// Groups in order that hold at least these rows. They do not depend on how files are read.
  virtual std::vector<RowGroup> row_groups(RowRange /*rows*/,
                                           std::span<const int> /*columns*/) const {
    return {{{0, size()}}};
  }
  /// Whether its lists have offsets that lie in memory or in a map.
  virtual bool has_list_offsets() const { return false; }
  /// For a list of integers: appends each row's length, and reads as few of its values as it can.
  virtual void list_lengths(std::span<const RowRange> ranges, int column,
                            std::vector<int32_t>& lengths) const;
  /// For such a column: gives those parts that can be had without reading whole rows.
  virtual void read_list_parts(std::span<const ListPart> /*parts*/, int /*column*/,
                               const ReadContext& /*context*/, const PartVisitor& /*take*/) const {}

 protected:
  /// A view calls this for each store that it reads. Throws UsageError if the chain is too deep.
  void stack_on(const RowStore& source, int frames);

 private:
  /// How much of the stack a read takes, in units of a simple view.
  int depth_ = 0;
};

using StorePtr = std::shared_ptr<const RowStore>;

/// The base of a store that has another's rows, in their order, with other columns or values.
class ForwardingStore : public RowStore {
 public:
  explicit ForwardingStore(StorePtr source) : source_(std::move(source)) {}

  const SchemaPtr& schema() const override { return source_->schema(); }
  int64_t size() const override { return source_->size(); }
  std::string version() const override { return source_->version(); }
  std::string fingerprint() const override { return source_->fingerprint(); }
  std::string place_of(int64_t row) const override { return source_->place_of(row); }
  void add_origins(Origins& origins) const override { source_->add_origins(origins); }
  std::vector<ShardSummary> shards() const override { return source_->shards(); }
  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    std::vector<int> stored(columns.begin(), columns.end());
    std::erase_if(stored, [&](int column) { return column >= source_->schema()->num_fields(); });
    return source_->decoded_bytes(ranges, stored, limit);
  }
  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    source_->trace(ranges, columns, visit);
  }

 protected:
  const RowStore& source() const { return *source_; }

 private:
  StorePtr source_;
};

/// Where the rows of a reader come from, if it is a Dataset's.
Origins origins_of(const arrow::RecordBatchReader& batches);

std::shared_ptr<arrow::Table> to_table(const SchemaPtr& schema, const std::vector<Chunks>& columns,
                                       int64_t rows);
/// 0, 1, 2 and so on.
std::vector<int> all_columns(const RowStore& store);

StorePtr memory_store(std::shared_ptr<arrow::Table> table);

/// From a blob's path within its dataset to where it is.
using BlobFinder = std::function<std::string(const std::string&)>;
/// The same rows, with paths that can be opened in any columns of arrays or samples.
StorePtr with_found_blobs(StorePtr rows, BlobFinder find);

/// Some of a store's columns.
struct StoreColumns {
  StorePtr store;
  std::vector<int> columns;
  SchemaPtr schema;
};
StorePtr concatenated_store(std::vector<StoreColumns> parts);

/// The schema that holds rows of both, where `later` is that of `name`. Throws DataError, naming
/// that and the field, if there is none.
SchemaPtr unify(const SchemaPtr& earlier, const SchemaPtr& later, const std::string& name);

}  // namespace shardsmith
