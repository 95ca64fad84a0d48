// Array files and Zarr stores, alone or in a folder. Each array gives an `id`, and an `array` that
// says where it is.

#include <utility>

#include "array/nifti_store.h"
#include "base/json_text.h"
#include "base/text.h"
#include "columns/builders.h"
#include "io/file_bytes.h"
#include "pack/kinds/arrays/arrays.h"
#include "pack/sources/folder_files.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

class ArraySource : public Source {
 public:
  ArraySource(const InputFile& input, const SourceContext& context)
      : input_(input), context_(context) {
    if (input.form == InputFile::Form::kFolder) {
      files_.emplace(input, *context.warnings);
      stores_ = zarr_stores_in(*input.folder);
    } else {
      enter(input.name, input.location);
    }
  }

  Chunk read(int64_t max_records, Hasher& digest) override {
    BytesColumn ids;
    BytesColumn paths;
    Validity places;
    Rows rows;
    Chunk chunk;
    // A chunk's bytes count towards the end of a task, and a resume starts after the last task.
    for (; chunk.records < max_records && chunk.bytes < kChunkBytes && has_next();
         ++chunk.records) {
      const std::string& name = names_[next_++];
      const std::string suffix = name.empty() ? "" : ":" + name;
      digest.add_item(files_ ? file_ + suffix : suffix);
      if (const io::Status status = io::status(path_); status.kind == io::Kind::kFolder) {
        chunk.bytes +=
            add_store_to_digest(path_, context_.settings.options.name.value_or(name), digest);
      } else {
        add_to_digest(path_, digest);
        chunk.bytes += status.size / std::ssize(names_);
      }
      ids.append(as_utf8(names_.size() > 1 ? file_ + suffix : file_));
      paths.append(path_ + suffix);
      places.append(true);
      rows.lines.push_back(++position_);
    }
    const DataPtr arrays = places.finish(
        arrow::struct_({arrow::field("bytes", arrow::null()), arrow::field("path", arrow::utf8())}),
        {},
        {arrow::ArrayData::Make(arrow::null(), chunk.records, {nullptr}, chunk.records),
         paths.finish()});
    Columns columns;
    columns.add("id", ids.finish());
    columns.add("array", arrays);
    rows.batch = columns.finish(chunk.records);
    return ready_chunk(std::move(rows), chunk.bytes);
  }

  double fraction() const override {
    if (next_store_ > 0)
      return static_cast<double>(next_store_ - 1) / static_cast<double>(stores_.size());
    return files_ ? files_->walk().fraction()
                  : static_cast<double>(next_) / static_cast<double>(names_.size());
  }

 private:
  void enter(std::string file, std::string path) {
    file_ = std::move(file);
    path_ = std::move(path);
    next_ = 0;
    try {
      names_ = !context_.settings.options.name ? array_names(path_) : std::vector<std::string>();
    } catch (const DataError&) {
      names_.clear();
    }
    // The recipe then rejects a file that cannot be listed, and says why.
    if (names_.empty()) names_.emplace_back();
  }

  bool has_next() {
    const auto is_array = [&](const io::Entry& file) {
      return file.kind == io::Kind::kFile && (has_array_extension(file.name) ||
                                              is_array_file(io::join(input_.location, file.name)));
    };
    if (next_ == names_.size() && files_) {
      std::optional<std::string> name = files_->next_of(is_array);
      // A pair's .hdr stands for its .img too.
      while (name && is_nifti_values(io::join(input_.location, *name)))
        name = files_->next_of(is_array);
      if (!name && next_store_ < stores_.size()) name = stores_[next_store_++];
      if (name) enter(*name, io::join(input_.location, *name));
    }
    return next_ < names_.size();
  }

  const InputFile& input_;
  const SourceContext& context_;
  std::optional<FolderFiles> files_;
  /// They come after the folder's files.
  std::vector<std::string> stores_;
  size_t next_store_ = 0;
  std::string file_;
  std::string path_;
  std::vector<std::string> names_;
  size_t next_ = 0;
  int64_t position_ = 0;
};

}  // namespace

void add_to_digest(const std::string& path, Hasher& digest, int64_t end_bytes) {
  const io::FileBytes file(path);
  const int64_t length = std::min(file.size(), end_bytes);
  digest.add_number(file.size());
  for (const int64_t offset : {int64_t{0}, file.size() - length})
    digest.add(std::string_view(*file.read(offset, length)));
}

std::unique_ptr<Source> array_source(const InputFile& input, const SourceContext& context) {
  return std::make_unique<ArraySource>(input, context);
}

}  // namespace shardsmith
