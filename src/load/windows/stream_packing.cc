#include <algorithm>

#include "base/shape.h"
#include "formats/shard_file.h"
#include "load/windows/document_index.h"
#include "load/windows/packing.h"

namespace shardsmith {
namespace {

class StreamPacking : public Packing {
 public:
  StreamPacking(const Dataset& dataset, TokenReader reader, int64_t context)
      : Packing(dataset, std::move(reader)),
        context_(context),
        documents_(dataset, token_column_of(*dataset.schema())) {}

  int64_t size() const override { return std::max<int64_t>(documents_.tokens() - 1, 0) / context_; }
  void append_parts(int64_t window, std::vector<ListPart>& parts) const override {
    documents_.append_parts({window * context_, ((window + 1) * context_) + 1}, parts);
  }
  std::string place_of(int64_t window) const override {
    return documents_.place_of(window * context_);
  }
  uint64_t identify() const override { return documents_.tokens(); }

  // A window goes with the document in which it starts.
  Units units(int64_t pool_bytes) const override {
    const bool has_large_pages = page_bytes() > kLargePageBytes;
    const Units rows = has_large_pages ? row_units(reader().lists(), pool_bytes) : Units();
    if (!has_large_pages || rows.listed) {
      Units even = runs_of_windows(pool_bytes);
      even.are_scattered = has_large_pages;
      return even;
    }
    std::vector<int64_t> starts = {0};
    std::vector<int64_t> sizes;
    for (size_t unit = 1; unit <= rows.index.parts(); ++unit) {
      const int64_t token = unit < rows.index.parts()
                                ? documents_.first_token_of(rows.index.start(unit))
                                : documents_.tokens();
      const int64_t end = std::min(divide_up(token, context_), size());
      if (end == starts.back()) continue;
      sizes.push_back((end - starts.back()) * item_bytes());
      starts.push_back(end);
    }
    return {RowIndex(std::move(starts)), std::move(sizes)};
  }

 protected:
  int64_t usual_tokens() const override { return context_ + 1; }

 private:
  int64_t context_;
  DocumentIndex documents_;
};

}  // namespace

std::unique_ptr<Packing> stream_packing(const Dataset& dataset, TokenReader reader,
                                        int64_t context) {
  return std::make_unique<StreamPacking>(dataset, std::move(reader), context);
}

}  // namespace shardsmith
