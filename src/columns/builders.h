#pragma once

// Small column builders. Unlike Arrow's they throw, and are cheap to compile.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "columns/byte_sink.h"

namespace shardsmith {

class Validity {
 public:
  void append(bool valid) {
    if (length_ % 8 == 0) bits_.push_back(0);
    bits_.back() |= static_cast<uint8_t>(static_cast<int>(valid) << (length_ % 8));
    nulls_ += valid ? 0 : 1;
    ++length_;
  }

  int64_t length() const { return length_; }
  BufferPtr take_bits() { return arrow::Buffer::FromVector(std::move(bits_)); }

  /// An array with this validity, followed by `buffers`.
  DataPtr finish(TypePtr type, std::vector<BufferPtr> buffers, std::vector<DataPtr> children = {});

 private:
  std::vector<uint8_t> bits_;
  int64_t length_ = 0;
  int64_t nulls_ = 0;
};

template <typename T>
class ValueColumn {
 public:
  void append(T value) {
    validity_.append(true);
    values_.push_back(value);
  }
  void append_null() {
    validity_.append(false);
    values_.emplace_back();
  }
  DataPtr finish(TypePtr type) {
    return validity_.finish(std::move(type), {arrow::Buffer::FromVector(std::move(values_))});
  }

 private:
  Validity validity_;
  std::vector<T> values_;
};

class BoolColumn {
 public:
  void append(bool value) {
    validity_.append(true);
    values_.append(value);
  }
  void append_null() {
    validity_.append(false);
    values_.append(false);
  }
  DataPtr finish() { return validity_.finish(arrow::boolean(), {values_.take_bits()}); }

 private:
  Validity validity_;
  Validity values_;
};

/// The lengths of lists or of strings, whose contents are built apart.
class ListColumn {
 public:
  void append(int64_t length) {
    validity_.append(true);
    offsets_.push_back(offsets_.back() + length);
  }
  void append_null() {
    validity_.append(false);
    offsets_.push_back(offsets_.back());
  }
  /// Adds to the last length.
  void lengthen(int64_t more) { offsets_.back() += more; }
  int64_t length() const { return validity_.length(); }

  /// Both throw DoesNotFit if the type's offsets are too narrow.
  DataPtr finish(TypePtr list_type, DataPtr elements);
  DataPtr finish(TypePtr binary_type, BufferPtr bytes);

 private:
  BufferPtr take_offsets(const arrow::DataType& type);

  Validity validity_;
  std::vector<int64_t> offsets_ = {0};
};

class BytesColumn {
 public:
  void reserve(size_t bytes) { bytes_.reserve(static_cast<int64_t>(bytes)); }
  void append(std::string_view value) {
    lengths_.append(std::ssize(value));
    bytes_.append(value);
  }
  void append_null() { lengths_.append_null(); }
  int64_t length() const { return lengths_.length(); }
  DataPtr finish(TypePtr type = arrow::utf8()) {
    return lengths_.finish(std::move(type), bytes_.finish());
  }

 private:
  ListColumn lengths_;
  ByteSink bytes_;
};

}  // namespace shardsmith
