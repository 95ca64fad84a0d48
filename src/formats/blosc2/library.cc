#include "formats/blosc2/library.h"

#include <blosc2.h>

#include <memory>

#include "formats/blosc2/chunk.h"

namespace shardsmith::blosc {
namespace {

void start_library() { [[maybe_unused]] static const bool started = (blosc2_init(), true); }

// For a plug-in that it does not know, C-Blosc2 would start Python to look for one.
// Returns whether one that it does know is used.
bool check_plugins(std::string_view chunk) {
  if ((chunk[2] & kLongHeader) != kLongHeader) return false;
  const auto refuse = [](const char* role, const std::string& name) {
    fail<DataError>("it needs the Blosc2 {} plug-in '{}', which shardsmith lacks", role, name);
  };
  const uint8_t codec = chunk[22];
  bool used = static_cast<uint8_t>(chunk[2]) >> 5 > 4;
  if (used && (codec < 32 || codec > 35)) refuse("codec", codec_name(codec));
  for (const uint8_t filter : chunk.substr(16, chunk[0] == 3 ? 5 : 6)) {
    if (filter > kTruncate && (filter < 32 || filter > 36)) refuse("filter", filter_name(filter));
    used = used || (filter >= 32 && filter != kByteDelta);
  }
  return used;
}

}  // namespace

void decode_with_library(std::string_view chunk, std::string_view frame, int64_t start,
                         std::span<char> out) {
  start_library();
  std::unique_ptr<blosc2_schunk, decltype(&blosc2_schunk_free)> owner(nullptr, blosc2_schunk_free);
  if (check_plugins(chunk)) {
    auto* const bytes = reinterpret_cast<uint8_t*>(const_cast<char*>(frame.data()));
    if (!frame.empty()) owner.reset(blosc2_schunk_from_buffer(bytes, std::ssize(frame), false));
    if (!owner) throw DataError("a Blosc2 plug-in lacks the frame that it needs");
  }
  blosc2_dparams parameters = blosc2_get_blosc2_dparams_defaults();
  parameters.nthreads = 1;
  parameters.schunk = owner.get();
  const std::unique_ptr<blosc2_context, decltype(&blosc2_free_ctx)> context(
      blosc2_create_dctx(parameters), blosc2_free_ctx);
  if (!context) throw std::bad_alloc();
  const auto stored = static_cast<int32_t>(chunk.size());
  const auto wanted = static_cast<int32_t>(out.size());
  int32_t whole = 0;
  chunk.copy(reinterpret_cast<char*>(&whole), sizeof whole, 4);
  const int result =
      wanted == whole
          ? blosc2_decompress_ctx(context.get(), chunk.data(), stored, out.data(), wanted)
          : blosc2_getitem_bytes_ctx(context.get(), chunk.data(), stored,
                                     static_cast<int32_t>(start), wanted, out.data(), wanted);
  if (result != wanted) {
    fail<DataError>("C-Blosc2 cannot decode a chunk: {}",
                    result < 0 ? blosc2_error_string(result) : "it is too short");
  }
}

void shuffle_bytes(std::span<const char> plain, int item_bytes, char* out) {
  start_library();
  blosc2_shuffle(item_bytes, static_cast<int32_t>(plain.size()), plain.data(), out);
}

void shuffle_bits(std::span<const char> plain, int item_bytes, char* out) {
  start_library();
  if (blosc2_bitshuffle(item_bytes, static_cast<int32_t>(plain.size()), plain.data(), out) < 0) {
    throw std::bad_alloc();
  }
}

}  // namespace shardsmith::blosc
