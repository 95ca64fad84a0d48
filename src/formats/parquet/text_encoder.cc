#include <arrow/util/compression.h>

#include <utility>

#include "base/thread_pool.h"
#include "columns/cells.h"
#include "formats/parquet/page_writing.h"

namespace shardsmith::pages {
namespace {

class TextEncoder : public ChunkEncoder {
 public:
  TextEncoder(const arrow::Field& field, int threads)
      : nullable_(field.nullable()), threads_(threads) {}

  // For Parquet this is LZ4_RAW.
  arrow::Compression::type codec() const override { return arrow::Compression::LZ4; }

  void add(const arrow::ArrayData& rows) override {
    constexpr size_t kJobBytes = 256 << 10;
    std::vector<Job> jobs = {{}};
    for (int64_t row = 0; row < rows.length; ++row) {
      if (jobs.back().bytes >= kJobBytes) jobs.push_back({row, row});
      jobs.back().bytes += sizeof(uint32_t) + bytes_at(rows, row).size();
      ++jobs.back().end;
    }
    const size_t first = chunk_.data.size();
    chunk_.data.resize(first + jobs.size());
    parallel_for(jobs.size(), threads_,
                 [&](size_t i) { chunk_.data[first + i] = encode(rows, jobs[i]); });
  }

  EncodedChunk finish() override { return std::exchange(chunk_, {}); }

 private:
  struct Job {
    int64_t begin = 0;
    int64_t end = 0;
    size_t bytes = 0;
  };

  EncodedPages encode(const arrow::ArrayData& rows, const Job& job) const {
    const auto lz4 = unwrap(arrow::util::Codec::Create(codec()));
    EncodedPages pages;
    pages.bytes.reserve(static_cast<int64_t>(job.bytes));
    LevelWriter definitions;
    std::string page;
    std::vector<uint8_t> stored;
    for (int64_t begin = job.begin, end = begin; begin < job.end; begin = end) {
      for (int64_t bytes = 0; end < job.end && bytes < kPageBytes; ++end) {
        bytes += 4 + std::ssize(bytes_at(rows, end));
        if (nullable_) definitions.add(is_valid(rows, end) ? 1 : 0, 1);
      }
      page.clear();
      if (nullable_) definitions.move_to(page);
      for (int64_t row = begin; row < end; ++row) {
        if (!is_valid(rows, row)) continue;
        append_uint32(page, bytes_at(rows, row).size());
        page += bytes_at(rows, row);
      }
      const auto* const plain = reinterpret_cast<const uint8_t*>(page.data());
      stored.resize(std::max(std::ssize(stored), lz4->MaxCompressedLen(std::ssize(page), plain)));
      const int64_t size =
          unwrap(lz4->Compress(std::ssize(page), plain, std::ssize(stored), stored.data()));
      const std::string_view body(reinterpret_cast<const char*>(stored.data()), size);
      append_data_page(pages, {body, page.size(), end - begin, end - begin, false});
    }
    return pages;
  }

  bool nullable_;
  int threads_;
  EncodedChunk chunk_;
};

}  // namespace

std::unique_ptr<ChunkEncoder> text_encoder(const arrow::Field& field, int threads) {
  return std::make_unique<TextEncoder>(field, threads);
}

}  // namespace shardsmith::pages
