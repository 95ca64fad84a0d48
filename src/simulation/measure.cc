#include "simulation/measure.h"

#include <arrow/buffer.h>

#include "array/float_widths.h"
#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/buffers.h"

namespace shardsmith {
namespace {

constexpr size_t kMostKnown = 16'384;

// Of float64 or complex128.
BufferPtr float32_copy(const arrow::Buffer& wide) {
  const int64_t count = wide.size() / 8;
  BufferPtr narrow = allocate<float>(count);
  round_to_float32(wide.data_as<char>(), count, narrow->mutable_data_as<char>());
  return narrow;
}

}  // namespace

std::optional<Measurer::Known> Measurer::recall(const Digest& original) const {
  const std::scoped_lock lock(mutex_);
  const auto found = known_.find(original);
  if (found == known_.end()) return {};
  return found->second;
}

void Measurer::remember(const Digest& original, const Known& known) const {
  const std::scoped_lock lock(mutex_);
  if (known_.size() >= kMostKnown) known_.clear();
  known_.emplace(original, known);
}

MeasuredNode Measurer::measure(const Piece& piece, size_t i, int64_t& held) const {
  const cgns::FlatNode& node = piece.nodes[i];
  MeasuredNode result{{.path = node.path, .label = node.label}};
  const cgns::LazyValue& value = node.value;
  if (!value) return result;

  BufferPtr bytes = value.load();
  const Digest original = piece.hashes.empty()
                              ? hash_array(value.dtype, value.shape, std::string_view(*bytes))
                              : piece.hashes[i];
  if (!piece.expected.empty() && piece.expected[i] != Digest() && piece.expected[i] != original) {
    throw DataError("its value is damaged: the hash differs");
  }
  const bool rounds =
      float32_ && is_one_of(value.dtype, {"<f8", "<c16"}) && node.name() != "TimeValues";
  StoredNode& stored = result.stored;
  stored.dtype = value.dtype;
  if (rounds) stored.dtype = value.dtype == "<f8" ? "<f4" : "<c8";
  stored.shape = value.shape;
  stored.bytes = rounds ? bytes->size() / 2 : bytes->size();

  std::optional<Known> known = stored.is_in_file() ? recall(original) : std::nullopt;
  const bool is_final = !rounds || !known;
  if (!known) {
    if (rounds) bytes = float32_copy(*bytes);
    known = {rounds ? hash_array(stored.dtype, stored.shape, std::string_view(*bytes)) : original,
             moments_of(stored.dtype, std::string_view(*bytes))};
    if (stored.is_in_file()) remember(original, *known);
  }
  stored.hash = known->hash;
  result.moments = known->moments;

  if (!stored.is_in_file()) {
    stored.data = std::string_view(*bytes);
  } else if (held + bytes->size() <= kHeldBytes) {
    held += bytes->size();
    result.load = [bytes, is_final] { return is_final ? bytes : float32_copy(*bytes); };
  } else {
    result.load = [value, original, rounds, path = node.path] {
      BufferPtr again = value.load();
      if (hash_array(value.dtype, value.shape, std::string_view(*again)) != original) {
        fail<DataError>("the value of '{}' changed while it was being packed", printable(path));
      }
      return rounds ? float32_copy(*again) : again;
    };
  }
  return result;
}

MeasuredPiece Measurer::measure(Piece piece) const {
  MeasuredPiece result{{}, std::move(piece.steps), piece.whole, piece.is_file, piece.number};
  result.nodes.reserve(piece.nodes.size());
  int64_t held = 0;
  for (size_t i = 0; i < piece.nodes.size(); ++i) {
    heartbeat();
    try {
      result.nodes.push_back(measure(piece, i, held));
    } catch (const DataError& error) {
      fail<DataError>("'{}': {}", printable(piece.nodes[i].path), error.what());
    }
  }
  return result;
}

}  // namespace shardsmith
