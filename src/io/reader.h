#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace shardsmith::io {

/// A stream with look-ahead. A view that it returns lasts until the next peek or extend.
class Reader {
 public:
  /// `name` is what messages call the input.
  Reader(std::unique_ptr<ByteStream> stream, std::string name);
  Reader(InputFile file, std::string name);

  const std::string& name() const { return name_; }

  /// The bytes that have been read ahead.
  std::string_view buffered() const { return {buffer_.get() + begin_, end_ - begin_}; }
  /// The next `bytes` bytes, or fewer at the end of the stream.
  std::string_view peek(size_t bytes);
  /// Reads further ahead. Returns false at the end of the stream.
  bool extend();
  bool ended() const { return ended_; }
  void consume(size_t bytes) { begin_ += bytes; }

  /// Fills the buffer, unless the stream ends first.
  size_t read(std::span<char> buffer);

  /// About how many bytes of the underlying file have been consumed.
  int64_t file_position() const;

 private:
  std::unique_ptr<ByteStream> stream_;
  std::string name_;
  struct Free {
    void operator()(char* bytes) const;
  };
  /// realloc grows a large one without a copy, so a long record takes just its own size.
  std::unique_ptr<char, Free> buffer_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
  int64_t total_ = 0;
  bool ended_ = false;
};

/// Over bytes that outlast it.
Reader reader_of(std::string_view bytes, std::string name);

/// Undoes gzip or zstd if the content starts as one of them, through all of its members or frames.
/// Reading a stream that is cut off or damaged throws DataError.
Reader decompressed(Reader reader);

/// Converts to UTF-8, without a byte-order mark, from the encoding that a mark shows, else from
/// `encoding` (a name that iconv knows), else from UTF-16 if the text looks like it. Other input is
/// passed on unchecked.
Reader transcoded(Reader reader, const std::string& encoding);

/// The same for text that is already in memory.
std::string transcoded(std::string text, const std::string& name, const std::string& encoding);

/// Throws UsageError unless iconv knows the encoding.
void check_encoding(const std::string& encoding);

}  // namespace shardsmith::io
