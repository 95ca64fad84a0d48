// Takes samples from a program step by step, copying what the step before did not have.

#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include <cstring>
#include <unordered_map>

#include "columns/batch.h"
#include "columns/buffers.h"
#include "pack/kinds/cgns/cgns.h"
#include "simulation/sample_state.h"
#include "simulation/stored_sample.h"

namespace shardsmith {
namespace {

class ProgramSamples : public Source {
 public:
  explicit ProgramSamples(SampleProducer next) : next_(std::move(next)) {}

  Chunk read(int64_t /*max_records*/, Hasher& digest) override {
    std::vector<SamplePart> parts;
    int64_t bytes = 0;
    while (!ended_ && bytes < kChunkBytes) {
      const SampleEvent event = next_();
      if (event.kind == SampleEvent::Kind::kEndOfSample) {
        return end_sample(event, std::move(parts), digest);
      }
      ended_ = event.kind == SampleEvent::Kind::kEndOfInput;
      if (ended_ && is_within_sample_) throw UsageError("the input ended within a sample");
      if (ended_ || !problem_.empty()) continue;
      is_within_sample_ = true;
      try {
        parts.push_back(take_step(event, digest));
        bytes += parts.back().bytes;
      } catch (const DataError& error) {
        problem_ = fmt::format("at time {}: {}", event.time, error.what());
      }
    }
    if (ended_) return {};
    const auto sample = std::make_shared<SampleParts>(SampleParts{std::move(parts), false});
    return {.bytes = bytes, .decode = [sample] { return Rows{.parts = sample}; }, .partial = true};
  }

 private:
  SamplePart take_step(const SampleEvent& event, Hasher& digest) {
    Piece piece = piece_at(event.time, flatten(event.tree));
    piece.hashes.resize(piece.nodes.size());
    std::unordered_map<Digest, BufferPtr, DigestHash> copies;
    // A node takes about this much in the row.
    int64_t bytes = 256 * std::ssize(piece.nodes);
    digest.add(bytes_of(std::span(&event.time, 1)));
    for (size_t i = 0; i < piece.nodes.size(); ++i) {
      cgns::FlatNode& node = piece.nodes[i];
      Digest& hash = piece.hashes[i];
      if (node.value) {
        const BufferPtr borrowed = node.value.load();
        hash = hash_array(node.value.dtype, node.value.shape, std::string_view(*borrowed));
        BufferPtr& copy = copies[hash];
        if (const auto earlier = last_step_.find(hash); earlier != last_step_.end()) {
          copy = earlier->second;
        } else if (!copy) {
          copy = allocate<char>(borrowed->size());
          if (copy->size() > 0) std::memcpy(copy->mutable_data(), borrowed->data(), copy->size());
          bytes += copy->size();
        }
        node.value = cgns::held_value(node.value.dtype, node.value.shape, copy);
      }
      digest.add_item(node.path);
      digest.add_item(node.label);
      digest.add(bytes_of(std::span(hash)));
    }
    last_step_ = std::move(copies);
    return {bytes, "",
            [held = std::make_shared<Piece>(std::move(piece))] { return std::move(*held); }};
  }

  Chunk end_sample(const SampleEvent& event, std::vector<SamplePart> parts, Hasher& digest) {
    is_within_sample_ = false;
    const std::string id = std::to_string(samples_++);
    std::string problem = std::exchange(problem_, {});
    if (problem.empty()) problem = event.problem;
    digest.add_item(problem);
    if (!problem.empty()) return rejected_sample(samples_, id, problem);
    if (event.row) {
      if (event.row->num_rows() != 1) throw UsageError("a sample has one row of other columns");
      const std::vector<uint64_t> hashes = hash_rows(*event.row);
      digest.add(bytes_of(std::span(hashes)));
    }
    return sample_chunk(samples_, id, event.row, "", std::move(parts));
  }

  SampleProducer next_;
  std::unordered_map<Digest, BufferPtr, DigestHash> last_step_;
  std::string problem_;
  int64_t samples_ = 0;
  bool is_within_sample_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Source> sample_program_source(const InputFile& input) {
  return std::make_unique<ProgramSamples>(input.input.samples);
}

}  // namespace shardsmith
