#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "load/pool/units.h"
#include "load/windows/token_reader.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// How the documents of one dataset, which is no mix, are laid out in windows. Thread-safe.
class Packing {
 public:
  virtual ~Packing() = default;

  const Dataset& dataset() const { return dataset_; }
  const TokenReader& reader() const { return reader_; }

  virtual int64_t size() const = 0;
  /// Appends the parts of documents that a window holds, in its order.
  virtual void append_parts(int64_t window, std::vector<ListPart>& parts) const = 0;
  /// Of the window's first row. It does not throw.
  virtual std::string place_of(int64_t window) const = 0;
  /// A hash of whatever lengths it has measured.
  virtual uint64_t identify() const = 0;
  virtual int64_t left_out() const { return 0; }
  virtual int64_t overlong() const { return 0; }

  /// About the size of a decoded window. Parquet gives a token at least four bytes.
  int64_t item_bytes() const {
    const arrow::Schema& lists = *reader_.lists().schema();
    const int width = std::max(lists.field(0)->type()->field(0)->type()->byte_width(), 4);
    return usual_tokens() * (width + (lists.num_fields() > 1 ? 4 : 0));
  }
  /// What has to be decoded to reach a document.
  int64_t page_bytes() const { return page_cost(reader_.lists()).page_bytes; }
  virtual Units units(int64_t pool_bytes) const = 0;

 protected:
  Packing(Dataset dataset, TokenReader reader)
      : dataset_(std::move(dataset)), reader_(std::move(reader)) {}

  virtual int64_t usual_tokens() const = 0;
  Units runs_of_windows(int64_t pool_bytes) const {
    return even_units(size(), item_bytes(), unit_bytes(pool_bytes, size() * item_bytes()));
  }

 private:
  Dataset dataset_;
  TokenReader reader_;
};

/// Windows of context + 1 tokens, each of which starts on the last token of the one before.
std::unique_ptr<Packing> stream_packing(const Dataset& dataset, TokenReader reader,
                                        int64_t context);

/// For packing "whole" and "none". Throws DataError for an example that is too long, unless the
/// options say what to do with it, and UsageError for 2^32 rows or more.
std::unique_ptr<Packing> example_packing(const Dataset& dataset, TokenReader reader,
                                         const LoaderOptions& options);

}  // namespace shardsmith
