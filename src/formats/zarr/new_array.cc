#include "formats/zarr/new_array.h"

#include <zstd.h>

#include <cstring>

#include "base/hash.h"
#include "columns/byte_sink.h"
#include "formats/blosc2/first_version.h"
#include "formats/numpy/byte_order.h"
#include "formats/zarr/crc32c.h"

namespace shardsmith::zarr {
namespace {

Document configured(const char* name, Document configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

Document little_endian() { return configured("bytes", {{"endian", "little"}}); }

}  // namespace

NewArray::NewArray(blosc::Geometry geometry, blosc::Compression compression,
                   const Attributes& attributes, const Dims& dims)
    : geometry_(std::move(geometry)),
      compression_(std::move(compression)),
      fill_(geometry_.dtype.bytes, '\0') {
  if (compression_.filters.size() > 1 || compression_.filters == std::vector{blosc::kByteDelta})
    throw UsageError("Zarr takes one filter, 'shuffle' or 'bitshuffle', or none");
  const Document sharding = {
      {"chunk_shape", geometry_.blocks},
      {"codecs", chunk_codecs()},
      {"index_codecs", Document::array({little_endian(), {{"name", "crc32c"}}})},
      {"index_location", "end"}};
  document_ = {{"zarr_format", 3},
               {"node_type", "array"},
               {"shape", geometry_.shape},
               {"data_type", data_type_document(geometry_.dtype)},
               {"chunk_grid", configured("regular", {{"chunk_shape", geometry_.chunks}})},
               {"chunk_key_encoding", configured("default", {{"separator", "/"}})},
               {"attributes", attributes_document(attributes, geometry_.dtype, fill_)}};
  document_["codecs"] = !can_be_sharded(geometry_.shape, geometry_.dtype)
                            ? chunk_codecs()
                            : Document::array({configured("sharding_indexed", sharding)});
  document_["fill_value"] = item_document(fill_, geometry_.dtype);
  for (const std::string& name : dims)
    document_["dimension_names"].push_back(name.empty() ? Document() : Document(name));
}

bool NewArray::is_plain_zstd() const {
  return compression_.codec == Codec::kZstd && compression_.filters.empty();
}

Document NewArray::chunk_codecs() const {
  Document codecs = Document::array({little_endian()});
  const int level = compression_.level;
  if (level == 0) return codecs;
  if (is_plain_zstd()) {
    codecs.push_back(configured("zstd", {{"level", zstd_level(level)}, {"checksum", false}}));
    return codecs;
  }
  const auto& filters = compression_.filters;
  codecs.push_back(configured(
      "blosc", {{"cname", blosc::codec_name(compression_.codec_number())},
                {"clevel", level},
                {"shuffle", filters.empty() ? "noshuffle" : blosc::filter_name(filters[0])},
                {"typesize", blosc::stored_item_bytes(geometry_.dtype.bytes)},
                {"blocksize", 0}}));
  return codecs;
}

BufferPtr NewArray::encode_chunk(std::span<char> items, Scratch& scratch) const {
  const std::string_view bytes(items.data(), items.size());
  if (bytes.starts_with(fill_) && bytes.starts_with(bytes.substr(fill_.size()))) return nullptr;
  if (geometry_.dtype.big_endian) swap_words(items, word_bytes(geometry_.dtype));
  if (compression_.level > 0 && !is_plain_zstd())
    return blosc::encode_first_version(bytes, geometry_.dtype.bytes, compression_, scratch);
  ByteSink chunk;
  if (compression_.level == 0) {
    chunk.append(bytes);
  } else {
    const size_t most = ZSTD_compressBound(bytes.size());
    const std::span room(chunk.extend(static_cast<int64_t>(most)), most);
    const int64_t size = scratch.codecs.encode(Codec::kZstd, compression_.level, bytes, room);
    if (size == 0) throw std::bad_alloc();
    chunk.drop(std::ssize(room) - size);
  }
  return chunk.finish();
}

BufferPtr NewArray::encode_shard(std::span<const BufferPtr> chunks) {
  std::vector<uint64_t> index;
  index.reserve(2 * chunks.size());
  int64_t size = 0;
  for (const BufferPtr& chunk : chunks) {
    index.push_back(chunk ? size : UINT64_MAX);
    index.push_back(chunk ? chunk->size() : UINT64_MAX);
    size += chunk ? chunk->size() : 0;
  }
  if (size == 0) return nullptr;
  const std::string_view entries = bytes_of(std::span(index));
  const uint32_t sum = crc32c(entries);
  ByteSink shard;
  shard.reserve(size + std::ssize(entries) + 4);
  for (const BufferPtr& chunk : chunks) {
    if (chunk) shard.append(std::string_view(*chunk));
  }
  shard.append(entries);
  shard.append(bytes_of(std::span(&sum, 1)));
  return shard.finish();
}

}  // namespace shardsmith::zarr
