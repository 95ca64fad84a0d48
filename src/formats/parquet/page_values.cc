#include "formats/parquet/page_values.h"

#include <parquet/encoding.h>
#include <parquet/schema.h>

#include <array>
#include <utility>

namespace shardsmith::pages {
namespace {

using parquet::Encoding;

void check_indices(std::span<const uint32_t> indices, const Dictionary& dictionary) {
  // As a comparison of 32 bits without a branch, it is vectorized.
  const auto size = static_cast<uint32_t>(dictionary.size);
  uint32_t outside = 0;
  for (const uint32_t index : indices) outside |= index >= size ? 1 : 0;
  if (outside != 0) fail_page();
}

template <int64_t kWidth>
void look_up(std::span<const uint32_t> indices, const char* from, int64_t any_width, char* to) {
  const int64_t width = kWidth > 0 ? kWidth : any_width;
  for (const uint32_t index : indices) {
    std::memcpy(to, from + (index * width), kWidth > 0 ? kWidth : width);
    to += width;
  }
}

template <typename Physical>
void decode_some(parquet::Decoder& untyped, int64_t count, int width, LeafRows* rows) {
  auto& decoder = dynamic_cast<parquet::TypedDecoder<Physical>&>(untyped);
  std::array<typename Physical::c_type, 256> values;
  for (int now = 0; count > 0; count -= now) {
    now = static_cast<int>(std::min<int64_t>(count, values.size()));
    if (decoder.Decode(values.data(), now) != now) fail_page();
    for (int i = 0; rows != nullptr && i < now; ++i) {
      if constexpr (std::is_same_v<Physical, parquet::ByteArrayType>) {
        rows->add_bytes({reinterpret_cast<const char*>(values[i].ptr), values[i].len});
      } else if constexpr (std::is_same_v<Physical, parquet::FLBAType>) {
        std::memcpy(rows->values.extend(width), values[i].ptr, width);
      } else {
        std::memcpy(rows->values.extend(width), &values[i], sizeof values[i]);
      }
    }
  }
}

}  // namespace

Dictionary::Dictionary(const Leaf& leaf, std::string_view plain, int64_t entries,
                       BufferPtr plain_owner)
    : size(entries), owner(std::move(plain_owner)) {
  if (leaf.is_boolean) fail_page();
  if (leaf.width > 0) fixed = take_bytes(plain, entries * leaf.width);
  for (int64_t i = 0; leaf.width == 0 && i < entries; ++i) {
    byte_arrays.push_back(take_prefixed(plain));
  }
  uint32_t differences = leaf.width == 4 ? 0 : 1;
  for (int64_t i = 0; leaf.width == 4 && i < entries; ++i) {
    uint32_t entry = 0;
    std::memcpy(&entry, &fixed[4 * i], sizeof entry);
    differences |= entry ^ static_cast<uint32_t>(i);
  }
  is_identity = differences == 0;
}

PageValues::PageValues(const Leaf& leaf, int encoding, std::string_view bytes, int64_t most,
                       const Dictionary* dictionary)
    : leaf_(leaf), bytes_(bytes) {
  if (encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::PLAIN_DICTIONARY) {
    if (dictionary == nullptr) throw DataError("a column lacks its dictionary");
    dictionary_ = dictionary;
    const int width = take_byte(bytes);
    indices_ = RleDecoder(bytes, width);
  } else if (encoding != Encoding::PLAIN) {
    if (encoding >= Encoding::UNDEFINED) {
      fail<DataError>("a page has the unknown encoding {}", encoding);
    }
    other_ = parquet::MakeDecoder(leaf.descriptor->physical_type(),
                                  static_cast<Encoding::type>(encoding), leaf.descriptor);
    other_->SetData(static_cast<int>(most), reinterpret_cast<const uint8_t*>(bytes.data()),
                    static_cast<int>(bytes.size()));
  }
}

PageValues::~PageValues() = default;

void PageValues::read(int64_t first, int64_t count, LeafRows& rows) {
  if (dictionary_ != nullptr) {
    indices_.skip(first - next_);
    read_dictionary(count, rows);
  } else if (other_) {
    read_with_arrow(first - next_, nullptr);
    read_with_arrow(count, &rows);
  } else {
    read_plain(first, count, rows);
  }
  next_ = first + count;
}

void PageValues::read_plain(int64_t first, int64_t count, LeafRows& rows) {
  if (leaf_.is_boolean) {
    if (first + count > 8 * std::ssize(bytes_)) fail_page();
    for (int64_t i = first; i < first + count; ++i) {
      *rows.values.extend(1) = static_cast<char>((bytes_[i / 8] >> (i % 8)) & 1);
    }
  } else if (leaf_.width > 0) {
    take_bytes(bytes_, (first - next_) * leaf_.width);
    rows.values.append(take_bytes(bytes_, count * leaf_.width));
  } else {
    for (int64_t i = next_; i < first; ++i) take_prefixed(bytes_);
    for (int64_t i = 0; i < count; ++i) rows.add_bytes(take_prefixed(bytes_));
  }
}

void PageValues::read_dictionary(int64_t count, LeafRows& rows) {
  char* to = rows.values.extend(count * leaf_.width);
  if (dictionary_->is_identity) {
    const std::span values(reinterpret_cast<uint32_t*>(to), count);
    indices_.read(values);
    return check_indices(values, *dictionary_);
  }
  auto* kernel = look_up<0>;
  if (leaf_.width == 4) kernel = look_up<4>;
  if (leaf_.width == 8) kernel = look_up<8>;
  std::array<uint32_t, 1024> room;
  for (int64_t now = 0; count > 0; count -= now) {
    now = std::min(count, std::ssize(room));
    const std::span indices(room.data(), now);
    indices_.read(indices);
    check_indices(indices, *dictionary_);
    if (leaf_.width == 0) {
      for (const uint32_t index : indices) rows.add_bytes(dictionary_->byte_arrays[index]);
    } else {
      kernel(indices, dictionary_->fixed.data(), leaf_.width, to);
      to += now * leaf_.width;
    }
  }
}

void PageValues::read_with_arrow(int64_t count, LeafRows* rows) {
  // In the order of parquet::Type.
  constexpr std::array kDecoders = {
      decode_some<parquet::BooleanType>,   decode_some<parquet::Int32Type>,
      decode_some<parquet::Int64Type>,     decode_some<parquet::Int96Type>,
      decode_some<parquet::FloatType>,     decode_some<parquet::DoubleType>,
      decode_some<parquet::ByteArrayType>, decode_some<parquet::FLBAType>};
  kDecoders.at(leaf_.descriptor->physical_type())(*other_, count, leaf_.width, rows);
}

}  // namespace shardsmith::pages
