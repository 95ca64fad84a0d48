#include "formats/zarr/steps.h"

#include <algorithm>
#include <map>

#include "formats/zarr/numbers.h"

namespace shardsmith::zarr {
namespace {

Step::Kind kind_of_step(const std::string& name) {
  static const auto& kinds = *new std::map<std::string, Step::Kind>{
      {"blosc", Step::kBlosc},     {"zstd", Step::kZstd},
      {"gzip", Step::kGzip},       {"zlib", Step::kZlib},
      {"lz4", Step::kLz4},         {"bz2", Step::kBz2},
      {"crc32c", Step::kCrc32c},   {"crc32", Step::kCrc32},
      {"adler32", Step::kAdler32}, {"fletcher32", Step::kFletcher32},
      {"shuffle", Step::kShuffle}, {"packbits", Step::kPackBits},
      {"delta", Step::kDelta},     {"fixedscaleoffset", Step::kScale},
      {"astype", Step::kCast},     {"quantize", Step::kCast}};
  if (const auto found = kinds.find(name); found != kinds.end()) return found->second;
  if (name == "pickle")
    throw DataError("it needs the codec 'pickle', which can run any code and is never used");
  fail<DataError>(
      "it needs the codec '{}', which shardsmith lacks. Write it again with zstd or Blosc.",
      printable(name, 60));
}

Dtype type_in(const Document& configuration, std::string_view key, const Dtype& otherwise) {
  const Document& value = member(configuration, key);
  return value.is_null() ? otherwise : dtype_of_version_2(value);
}

void read_types(Step& step, const Document& configuration, const Dtype& items) {
  const bool is_astype = step.name == "astype";
  step.plain = type_in(configuration, is_astype ? "decode_dtype" : "dtype", items);
  step.coded = type_in(configuration, is_astype ? "encode_dtype" : "astype", step.plain);
  if (!is_real(step.plain) || !is_real(step.coded) || step.plain.unit != step.coded.unit) {
    fail<DataError>("the codec '{}' is not supported from {} to {}", step.name, step.plain.text(),
                    step.coded.text());
  }
}

}  // namespace

void Steps::add(const std::string& name, const Document& configuration, Dtype& items) {
  // It drops bits as it writes, and leaves nothing to undo.
  if (name == "bitround") return;
  Step step{kind_of_step(name), name};
  if (step.is_checksum()) {
    const Document& location = member(configuration, "location");
    step.is_at_start = location.is_null() ? step.kind == Step::kCrc32 || step.kind == Step::kAdler32
                                          : location == "start";
  } else if (step.kind == Step::kShuffle) {
    const Document& size = member(configuration, "elementsize");
    step.width = size.is_null() ? 4 : std::max<int64_t>(size.get<int64_t>(), 1);
  } else if (step.kind >= Step::kDelta) {
    read_types(step, configuration, items);
    items = step.coded;
  }
  if (step.kind == Step::kScale) {
    step.scale = configuration.at("scale");
    step.offset = configuration.at("offset");
  }
  push(std::move(step));
}

void Steps::add_swap(int64_t width) {
  if (width > 1) push({.kind = Step::kSwap, .name = "big-endian", .width = width});
}

void Steps::push(Step step) {
  constexpr size_t kMostSteps = 16;
  if (all.size() == kMostSteps) fail<DataError>("it has more than {} codecs", kMostSteps);
  if (coded_bytes > kLargestDecoded)
    throw DataError("its chunks pass the limit of 2 GiB for what is decoded at once");
  step.plain_bytes = coded_bytes;
  if (step.compresses()) {
    coded_bytes = std::min(coded_bytes + (coded_bytes / 8) + 1024, kLargestDecoded);
  } else if (step.is_checksum()) {
    coded_bytes += 4;
  } else if (step.kind == Step::kPackBits) {
    coded_bytes = 1 + divide_up(coded_bytes, 8);
  } else if (step.kind >= Step::kDelta) {
    coded_bytes = divide_up(coded_bytes, step.plain.bytes) * step.coded.bytes;
  }
  all.push_back(std::move(step));
}

}  // namespace shardsmith::zarr
