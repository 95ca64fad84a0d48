// Turns columns of images and masks into tensors, and lets other rows stand in for the bad.

#include <arrow/table.h>

#include <algorithm>
#include <mutex>

#include "base/permutation.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/image/pixels/planes.h"
#include "load/images/row_decoder.h"
#include "load/stages/stage.h"

namespace shardsmith {
namespace {

using image::PlaneFormat;
using TablePtr = std::shared_ptr<arrow::Table>;

PlaneFormat plane_format(const Decode& options) {
  if (!is_one_of(options.dtype, {"uint8", "float16", "float32"})) {
    fail<UsageError>("dtype is 'uint8', 'float16' or 'float32', not '{}'",
                     printable(options.dtype));
  }
  if (options.dtype == "uint8") {
    if (options.mean.empty() && options.std.empty()) return {};
    throw UsageError("mean and std need the dtype 'float32' or 'float16'");
  }
  const auto value_of = [](const std::vector<double>& values, size_t channel, double usual) {
    if (values.size() == 2 || values.size() > 3)
      throw UsageError("mean and std have 1 or 3 values");
    return values.empty() ? usual : values[channel % values.size()];
  };
  PlaneFormat format{options.dtype == "float16" ? PlaneFormat::kFloat16 : PlaneFormat::kFloat32};
  for (size_t channel = 0; channel < 3; ++channel) {
    const double mean = value_of(options.mean, channel, 0);
    const double deviation = value_of(options.std, channel, 1);
    if (!(mean >= 0 && mean <= 1 && deviation > 0 && deviation <= 1)) {
      throw UsageError("mean and std are on a scale from 0 to 1, and std is above 0");
    }
    format.offset[channel] = static_cast<float>(255 * mean);
    format.factor[channel] = static_cast<float>(1 / (255 * deviation));
  }
  return format;
}

// A batch's tensors, which threads fill a row at a time. The first to come gives them their shapes.
class ImageTensors {
 public:
  ImageTensors(const ColumnsToDecode& columns, const PlaneFormat& format, const Draw& draw)
      : columns_(columns), format_(format), draw_(draw) {}

  void put(size_t i, const DecodedImages& row) {
    constexpr std::array kDtypes = {"|u1", "<f2", "<f4"};
    size_t tensor = 0;
    for (size_t k = 0; k < row.images.size(); ++k) {
      const image::Pixels& pixels = row.images[k];
      const Shape shape = {3, pixels.height, pixels.width};
      write_planes(pixels, format_,
                   room(tensor++, i, columns_.images[k], kDtypes[format_.type], shape));
    }
    const auto integers = [&](const std::string& name, const Shape& shape) {
      return reinterpret_cast<int64_t*>(room(tensor++, i, name, "<i8", shape));
    };
    for (size_t k = 0; k < row.masks.size(); ++k) {
      const image::StoredValues& mask = row.masks[k];
      Shape shape = {mask.height, mask.width};
      if (mask.channels > 1) shape.insert(shape.begin(), mask.channels);
      int64_t* next = integers(columns_.masks[k], shape);
      for (int channel = 0; channel < mask.channels; ++channel) {
        for (size_t at = channel; at < mask.values.size(); at += mask.channels) {
          *next++ = mask.values[at];
        }
      }
    }
    if (!draw_.bucket) return;
    std::ranges::copy(std::array{row.original.height, row.original.width},
                      integers("original_size", {2}));
    std::ranges::copy(row.geometry.origin, integers("crop_origin", {2}));
  }

  std::vector<BatchTensor> tensors;

 private:
  std::byte* room(size_t tensor, size_t i, const std::string& name, const std::string& dtype,
                  const Shape& shape) {
    const std::scoped_lock lock(mutex_);
    if (tensor == tensors.size()) tensors.push_back({name});
    try {
      return room_in(tensors[tensor], i, draw_.items.size(), dtype, shape).data();
    } catch (const DataError& error) {
      fail<DataError>("{}: {}", draw_.feed.place_of(draw_.items[i]), error.what());
    }
  }

  const ColumnsToDecode& columns_;
  const PlaneFormat& format_;
  const Draw& draw_;
  std::mutex mutex_;
};

struct StandIn {
  Replacement replacement;
  TablePtr row;
};

class DecodeStage : public Stage {
 public:
  DecodeStage(const Dataset& rows, const LoaderOptions& options)
      : decoder_(*rows.schema(), options),
        format_(plane_format(decoder_.options())),
        replaces_(options.on_error == "replace") {}

  void apply(const Draw& draw, Batch& batch) const override {
    ImageTensors result(decoder_.columns(), format_, draw);
    std::vector<StandIn> stand_ins(draw.items.size());
    parallel_for(draw.items.size(), draw.context.threads, [&](size_t i) {
      heartbeat();
      result.put(i, decode_or_replace(draw, *batch.table, i, stand_ins[i]));
    });
    std::ranges::move(result.tensors, std::back_inserter(batch.tensors));
    std::ranges::copy(decoder_.warnings(), std::back_inserter(batch.warnings));
    for (StandIn& stand_in : stand_ins) {
      if (!stand_in.row) continue;
      const int64_t i = stand_in.replacement.index;
      batch.table = unwrap(arrow::ConcatenateTables(
          {batch.table->Slice(0, i), stand_in.row, batch.table->Slice(i + 1)}));
      batch.replaced.push_back(std::move(stand_in.replacement));
    }
    for (const auto* names : {&decoder_.columns().images, &decoder_.columns().masks}) {
      for (const std::string& name : *names) {
        batch.table = unwrap(batch.table->RemoveColumn(batch.table->schema()->GetFieldIndex(name)));
      }
    }
  }

  // Neither on_error nor max_pixels changes a past batch, so a run may resume with others.
  void add_options(Hasher& hasher) const override {
    const Decode& d = decoder_.options();
    const auto size = d.size.value_or(std::array<int64_t, 2>());
    hasher.add_item(fmt::format("decode {} {} {} {} {} {} {}", size[0], size[1],
                                d.crop.value_or(""), d.resize.value_or(0), d.flip, d.dtype,
                                d.interpolation));
    for (const auto numbers :
         std::initializer_list<std::span<const double>>{d.mean, d.std, d.scale, d.ratio}) {
      hasher.add_item(bytes_of(numbers));
    }
  }

 private:
  DecodedImages decode_or_replace(const Draw& draw, const arrow::Table& rows, size_t i,
                                  StandIn& stand_in) const {
    // A bucket may hold nothing but bad rows, and any image can be cropped to it.
    constexpr int kTriesInBucket = 20;
    constexpr int kTries = 100;
    std::string cause;
    try {
      return decoder_.decode(rows, static_cast<int64_t>(i), draw.bucket, draw.seeds[i]);
    } catch (const DataError& error) {
      cause = fmt::format("{}: {}", draw.feed.place_of(draw.items[i]), error.what());
    }
    if (!replaces_)
      fail<DataError>("{}. To go on with another row, give on_error=\"replace\".", cause);
    for (int attempt = 0; attempt < kTries; ++attempt, heartbeat()) {
      const uint64_t bits = derive_seed(~draw.seeds[i], attempt);
      const int64_t item = draw.bucket_rows && attempt < kTriesInBucket
                               ? (*draw.bucket_rows)[pick_below(draw.bucket_rows->size(), bits)]
                               : pick_below(draw.feed.size(), bits);
      stand_in = {{static_cast<int64_t>(i), draw.items[i], item, cause},
                  draw.feed.read({&item, 1}, draw.context).table};
      try {
        return decoder_.decode(*stand_in.row, 0, draw.bucket, draw.seeds[i]);
      } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): it is named in its own turn.
      }
    }
    fail<DataError>("{}. Nor can any of {} rows that were tried in its place.", cause, kTries);
  }

  RowDecoder decoder_;
  PlaneFormat format_;
  bool replaces_;
};

}  // namespace

std::unique_ptr<Stage> decode_stage(const Dataset& rows, const LoaderOptions& options) {
  return options.decode ? std::make_unique<DecodeStage>(rows, options) : nullptr;
}

}  // namespace shardsmith
