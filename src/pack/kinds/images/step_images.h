#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/image/image.h"
#include "pack/kinds/images/images.h"

namespace shardsmith {

/// Does what --check-pixels and --max-side ask for, and returns the smaller file, if there is one.
/// Throws BadImage.
std::optional<std::string> check_and_shrink(std::string_view file, const ImageInfo& info,
                                            const PackOptions& options, bool is_mask);

/// The images that one step takes from one column. Their files are read straight into the buffer
/// that becomes the column, and are walked and hashed there. So unless one is shrunk, an image is
/// copied only by the kernel: once in and once out.
class StepImages {
 public:
  /// The buffer has room for all of the step's files, and one byte more.
  StepImages(const ImageColumn& column, const PackOptions& options, BufferPtr buffer);

  /// Reads, checks and shrinks a row's images, in place of any row that was not kept. Returns why
  /// the row cannot be packed, if so. None of its files may be bad.
  std::optional<Reject> read_row(int64_t row);
  /// Whether the row that was read has an image that is larger than --max-side and cannot shrink.
  bool has_unshrinkable_image() const;
  /// Keeps that row, with or without its shrinking.
  void keep_row(bool shrinks, Tallies& tallies);

  /// Adds the columns of the rows that were kept. `is_brief` leaves out format and orientation.
  void add_columns(std::span<const int64_t> rows, bool is_brief, Columns& columns) const;

 private:
  struct Image {
    const FileRef* source;
    /// These mean nothing unless the source was found.
    std::string_view file;
    ImageInfo info;
    std::optional<std::string> shrunk;
    ImageInfo stored;
  };

  bool is_too_large(const Image& image) const;
  DataPtr digests() const;
  DataPtr contents() const;

  const ImageColumn& column_;
  const PackOptions& options_;
  bool is_mask_;
  BufferPtr buffer_;
  std::vector<Image> images_;
  /// How many of those belong to rows that were kept, and how much of the buffer they fill.
  size_t kept_ = 0;
  int64_t used_ = 0;
};

}  // namespace shardsmith
