#pragma once

#include <arrow/io/interfaces.h>

#include <exception>
#include <utility>

#include "base/hash.h"
#include "formats/shard_file.h"

namespace shardsmith {

/// Lets Arrow's writers write to our file, and hashes what they write.
class HashedStream : public arrow::io::OutputStream {
 public:
  explicit HashedStream(io::OutputFile file) : file_(std::move(file)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    // Hashing brings a piece into the cache, where the kernel's copy then finds it.
    constexpr size_t kPieceBytes = 2 << 20;
    try {
      for (std::string_view rest(static_cast<const char*>(data), size);
           !rest.empty() && !closed_;) {
        const std::string_view piece = rest.substr(0, kPieceBytes);
        hasher_.add(piece);
        file_.write(piece);
        rest.remove_prefix(piece.size());
      }
      return arrow::Status::OK();
    } catch (...) {
      failure_ = std::current_exception();
      return arrow::Status::IOError("cannot write");
    }
  }
  arrow::Result<int64_t> Tell() const override { return size(); }
  bool closed() const override { return closed_; }
  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }

  /// Ignores whatever is written from now on.
  void abandon() { closed_ = true; }

  int64_t size() const { return file_.size(); }

  /// Throws what a write threw, or else the status.
  void check_written(const arrow::Status& status, std::string_view subject) const {
    if (failure_) std::rethrow_exception(failure_);
    check(status, subject);
  }

  ShardFileWriter::Finished finish() { return {std::move(file_), hasher_.hex()}; }

 private:
  io::OutputFile file_;
  Hasher hasher_;
  std::exception_ptr failure_;
  bool closed_ = false;
};

}  // namespace shardsmith
