// A folder of images, each with an optional caption file of the same stem. It gives the columns
// `file_name` and `caption`, and for `--expand-json json` also `json`, as img2dataset's files have.

#include <array>
#include <set>
#include <utility>

#include "base/text.h"
#include "columns/builders.h"
#include "formats/image/image.h"
#include "pack/asked_columns.h"
#include "pack/kinds/images/images.h"
#include "pack/sources/folder_files.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

constexpr int64_t kLargestCaption = 16 << 20;

class ImageFolderSource : public Source {
 public:
  ImageFolderSource(const InputFile& input, const SourceContext& context)
      : root_(input.location), context_(context), files_(input, *context.warnings) {}

  Chunk read(int64_t max_records, Hasher& digest) override {
    BytesColumn names;
    BytesColumn captions;
    BytesColumn objects;
    Rows rows;
    int64_t bytes = 0;
    for (const int64_t end = position_ + max_records; position_ < end && bytes < kChunkBytes;) {
      const std::optional<std::string> name = next_image();
      if (!name) break;
      ++position_;
      digest.add_item(*name);
      try {
        if (!is_utf8(*name)) throw DataError("its name is not UTF-8");
        const std::optional<std::string> caption = caption_of(*name);
        const std::optional<std::string> json =
            reads_json_ ? text_beside({stem_of(*name) + ".json", *name + ".json"}, "JSON file")
                        : std::nullopt;
        digest.add_item(caption.value_or(""));
        if (json) digest.add_item(*json);
        bytes += std::ssize(*name) + (caption ? std::ssize(*caption) : 0) +
                 (json ? std::ssize(*json) : 0);
        names.append(*name);
        caption ? captions.append(*caption) : captions.append_null();
        json ? objects.append(*json) : objects.append_null();
        rows.lines.push_back(position_);
      } catch (const DataError& error) {
        rows.rejects.push_back({position_, "malformed", error.what(), *name});
      }
    }
    Columns columns;
    columns.add("file_name", names.finish());
    columns.add("caption", captions.finish());
    if (reads_json_) columns.add("json", objects.finish());
    rows.batch = columns.finish(std::ssize(rows.lines));
    return ready_chunk(std::move(rows), bytes);
  }

  double fraction() const override { return files_.walk().fraction(); }

 private:
  bool is_image(const std::string& relative, io::Kind kind) const {
    const std::string extension = extension_of(relative);
    if (is_image_extension(extension) ||
        is_one_of(extension, {"jxl", "svg", "psd", "jp2", "tga"})) {
      return true;
    }
    if (kind != io::Kind::kFile || is_one_of(extension, {"txt", "caption", "json", "npz", "npy"})) {
      return false;
    }
    std::array<char, kImageSignatureBytes> head{};
    return has_image_signature({head.data(), io::InputFile(io::join(root_, relative)).read(head)});
  }

  std::optional<std::string> next_image() {
    while (auto file = files_.next()) {
      if (is_image(file->name, file->kind)) return std::move(file->name);
      const std::string extension = extension_of(file->name);
      if (!is_one_of(extension, {"txt", "caption"}) && !(reads_json_ && extension == "json")) {
        files_.pass_over(file->name);
      } else if (used_captions_.erase(file->name) == 0) {
        unused_captions_.insert(std::move(file->name));
      }
    }
    for (const std::string& caption : std::exchange(unused_captions_, {}))
      files_.pass_over(caption);
    files_.report();
    return std::nullopt;
  }

  static std::string stem_of(const std::string& image) {
    return image.substr(0, extension_of(image).empty() ? image.size() : image.rfind('.'));
  }

  std::optional<std::string> caption_of(const std::string& image) {
    const std::string stem = stem_of(image);
    return text_beside(
        {stem + ".txt", stem + ".caption", stem + ".TXT", stem + ".CAPTION", image + ".txt"},
        "caption");
  }

  // The text of the first of these files that lies beside the image.
  std::optional<std::string> text_beside(std::initializer_list<std::string> files,
                                         std::string_view what) {
    for (const std::string& relative : files) {
      const std::string name = io::name_of(relative);
      if (!files_.walk().has_neighbour(name)) continue;
      if (unused_captions_.erase(relative) == 0) used_captions_.insert(relative);
      const std::string path = io::join(root_, relative);
      const io::Status status = io::status(path);
      if (status.kind != io::Kind::kFile || status.size > kLargestCaption) {
        fail<DataError>("its {} '{}' is not a file of under 16 MiB", what, name);
      }
      std::string text = io::transcoded(io::read_file(path), name, context_.settings.encoding);
      if (!is_utf8(text)) {
        fail<DataError>("its {} '{}' is not UTF-8; --encoding names another encoding", what, name);
      }
      if (text.ends_with('\n')) text.pop_back();
      if (text.ends_with('\r')) text.pop_back();
      return text;
    }
    return std::nullopt;
  }

  std::string root_;
  const SourceContext& context_;
  FolderFiles files_;
  bool reads_json_ = is_asked_for("json", context_.settings.options.expand_json);
  /// A caption may sort before its image or after it.
  std::set<std::string> unused_captions_;
  std::set<std::string> used_captions_;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Source> image_folder_source(const InputFile& input, const SourceContext& context) {
  return std::make_unique<ImageFolderSource>(input, context);
}

}  // namespace shardsmith
