// A step reads its files straight into the buffer that becomes the `image` column, walks and hashes
// them there, and hands that buffer to the writer. So an image is copied only by the kernel: once
// in and once out.

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <utility>

#include "base/buffer_pool.h"
#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/md5.h"
#include "base/text.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/file_column.h"
#include "formats/image/image.h"
#include "io/file.h"
#include "pack/kinds/images/images.h"

namespace shardsmith {
namespace {

constexpr std::string_view kHuggingFaceFeatures =
    R"({"info": {"features": {"image": {"_type": "Image"}}}})";

// The rows that one call of prepare() was given, shared by its steps.
struct ImageWork {
  BatchPtr source;  // Holds the bytes of embedded images.
  BatchPtr kept_columns;
  std::vector<int64_t> lines;
  std::vector<ImageRef> images;
};

struct Loaded {
  std::vector<int64_t> rows;
  std::vector<std::string_view> files;
  std::vector<ImageInfo> infos;
  BufferPtr bytes;
};

void read_into(const ImageRef& image, std::span<char> place) {
  if (image.path.empty()) {
    std::ranges::copy(image.embedded, place.begin());
    return;
  }
  // Asking for one byte more shows a file that has grown since it was measured.
  if (io::InputFile(image.path).read({place.data(), place.size() + 1}) != place.size()) {
    fail<StorageError>("{} changed while it was being packed. Run the same command again.",
                       printable(image.path, 1000));
  }
}

// Whether the columns before `image` are those that this recipe, or csv2arrow, puts there.
bool ends_with_own_columns(const std::vector<std::string>& names, int image) {
  const auto come_before = [&](std::initializer_list<std::string_view> own) {
    return image >= std::ssize(own) &&
           std::equal(own.begin(), own.end(), names.begin() + image - std::ssize(own));
  };
  return come_before({"md5", "width", "height", "format", "orientation"}) ||
         come_before({"md5", "width", "height"});
}

class ImagesRecipe : public Recipe {
 public:
  using Recipe::Recipe;

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override {
    if (rows.lines.empty()) return {};
    copy_arrays(rows, input);
    const arrow::Schema& schema = *rows.batch->schema();
    const bool has_original_name = drop_in_ && schema.GetFieldIndex("img_path") >= 0;
    const std::optional<int> column =
        find_image_column(schema, has_original_name ? "img_path" : column_, input.name);
    if (!column && starts_input) {
      const std::string wanted =
          column_.empty() ? "img_path, image_path, file_name or path" : printable(column_);
      fail<DataError>("{} has no column {}.{} Its columns are {}.{}", input.name, wanted,
                      did_you_mean(column_, schema.field_names()),
                      quoted_list(schema.field_names()),
                      drop_in_ ? "" : " Name the one with the images with --image-column.");
    }
    const DataPtr places =
        column ? rows.batch->column_data()[*column]
               : arrow::ArrayData::Make(arrow::null(), std::ssize(rows.lines), {nullptr});
    const auto work =
        std::make_shared<ImageWork>(ImageWork{rows.batch, kept_columns(rows.batch, column, input),
                                              rows.lines, find_images(*places, settings_, input)});
    name_embedded_images(*work);

    std::vector<Step> steps;
    for (size_t begin = 0, end = 0; begin < work->images.size(); begin = end) {
      int64_t bytes = 0;
      for (; end < work->images.size(); ++end) {
        const int64_t size = work->images[end].reject ? 0 : work->images[end].size;
        if (bytes > 0 && bytes + size >= kBatchBytes) break;
        bytes += size;
      }
      steps.push_back({buffers_.footprint(bytes + 1), work->lines[end - 1],
                       [this, work, begin, end, bytes] { return run(*work, begin, end, bytes); }});
    }
    return steps;
  }

  std::string id_column(const std::string& named) const override {
    return named.empty() ? "md5" : named;
  }
  bool makes_whole_batches() const override { return true; }

 private:
  // So that a reject from an archive says which member it was.
  static void name_embedded_images(ImageWork& work) {
    for (const char* name : {"file_name", "key"}) {
      const int column = work.source->schema()->GetFieldIndex(name);
      if (column < 0 || !arrow::is_string(work.source->column_data()[column]->type->id())) continue;
      for (int64_t row = 0; row < std::ssize(work.images); ++row) {
        std::string& written = work.images[row].written;
        if (written.empty()) written = bytes_at(*work.source->column_data()[column], row);
      }
    }
  }

  BatchPtr kept_columns(const BatchPtr& batch, std::optional<int> image_column,
                        const InputFile& input) const {
    const std::vector<std::string> names = batch->schema()->field_names();
    Columns columns;
    if (drop_in_) {
      const auto caption = find_name(names, "text_zh");
      if (!caption) {
        fail<DataError>("{} has no column text_zh. Its columns are {}.", input.name,
                        quoted_list(names));
      }
      columns.add("text_zh", batch->column_data()[*caption]);
      return columns.finish(batch->num_rows());
    }
    // What an earlier pack added is made again.
    const bool is_repacked = image_column && names[*image_column] == "image" &&
                             holds_bytes(*batch->schema()->field(*image_column)->type()) &&
                             ends_with_own_columns(names, *image_column);
    for (int i = 0; i < batch->num_columns(); ++i) {
      if (is_repacked && is_image_output(names[i])) continue;
      FieldPtr field = batch->schema()->field(i);
      DataPtr column = batch->column_data()[i];
      if (i == image_column && holds_bytes(*field->type())) {
        // The bytes move to `image`. Of Hugging Face's struct, the path is left to keep.
        const int path =
            field->type()->id() == arrow::Type::STRUCT
                ? static_cast<const arrow::StructType&>(*field->type()).GetFieldIndex("path")
                : -1;
        if (path < 0) continue;
        column = column->child_data[path]->Slice(column->offset, column->length);
        field = arrow::field(field->name() + "_path", column->type);
      }
      std::string name = kept_name(field->name(), names, is_image_output);
      while (name != names[i] && std::ranges::count(names, name) > 0) name.insert(0, "input_");
      columns.add(field->WithName(name), std::move(column));
    }
    return columns.finish(batch->num_rows());
  }

  Loaded load(const ImageWork& work, size_t begin, size_t end, int64_t bytes,
              std::vector<Reject>& rejects) const {
    const BufferPtr buffer = buffers_.get(bytes + 1);
    char* const start = buffer->mutable_data_as<char>();
    char* next = start;
    Loaded loaded;
    for (size_t row = begin; row < end; ++row) {
      heartbeat();
      const ImageRef& image = work.images[row];
      if (image.reject) {
        rejects.push_back(
            {work.lines[row], image.reject->kind, image.reject->reason, image.written});
        continue;
      }
      const std::string_view file(next, image.size);
      read_into(image, {next, file.size()});
      try {
        loaded.infos.push_back(probe_image(file));
      } catch (const BadImage& error) {
        rejects.push_back({work.lines[row], error.kind, error.what(), image.written});
        continue;
      }
      loaded.rows.push_back(static_cast<int64_t>(row));
      loaded.files.push_back(file);
      next += file.size();
    }
    loaded.bytes = arrow::SliceBuffer(buffer, 0, next - start);
    return loaded;
  }

  DataPtr image_column(const ImageWork& work, const Loaded& loaded) const {
    ListColumn lengths;
    for (const std::string_view file : loaded.files) lengths.append(std::ssize(file));
    DataPtr bytes = lengths.finish(arrow::binary(), loaded.bytes);
    if (!settings_.options.hf_images) return bytes;
    BytesColumn names;
    Validity validity;
    for (const int64_t row : loaded.rows) {
      const std::string& path = work.images[row].written;
      path.empty() ? names.append_null() : names.append(path.substr(path.find_last_of("/\\") + 1));
      validity.append(true);
    }
    return validity.finish(arrow::struct_({arrow::field("bytes", arrow::binary()),
                                           arrow::field("path", arrow::utf8())}),
                           {}, {bytes, names.finish()});
  }

  Rows run(const ImageWork& work, size_t begin, size_t end, int64_t bytes) const {
    Rows result;
    const Loaded loaded = load(work, begin, end, bytes, result.rejects);
    for (const int64_t row : loaded.rows) result.lines.push_back(work.lines[row]);

    BytesColumn digests;
    for (const Md5& digest : md5_many(loaded.files)) digests.append(to_hex(digest));
    ValueColumn<int64_t> widths;
    ValueColumn<int64_t> heights;
    BytesColumn formats;
    ValueColumn<int8_t> orientations;
    for (const ImageInfo& info : loaded.infos) {
      widths.append(info.width);
      heights.append(info.height);
      formats.append(info.format);
      orientations.append(static_cast<int8_t>(info.orientation));
    }

    const BatchPtr kept = take_rows(*work.kept_columns, loaded.rows);
    Columns columns{kept->schema()->fields(), kept->column_data()};
    columns.add("md5", digests.finish());
    columns.add("width", widths.finish(arrow::int64()));
    columns.add("height", heights.finish(arrow::int64()));
    if (!drop_in_) {
      columns.add("format", formats.finish());
      columns.add("orientation", orientations.finish(arrow::int8()));
    }
    columns.add("image", image_column(work, loaded));
    const auto metadata =
        settings_.options.hf_images
            ? arrow::key_value_metadata({"huggingface"}, {std::string(kHuggingFaceFeatures)})
            : nullptr;
    result.batch = columns.finish(kept->num_rows(), metadata);
    return result;
  }

  bool drop_in_ = settings_.kind->is_drop_in();
  std::string column_ = settings_.options.image_column.value_or("");
  BufferPool buffers_{kBatchBytes};
};

}  // namespace

bool is_image_output(std::string_view column) {
  return is_one_of(column, {"md5", "width", "height", "format", "orientation", "image"});
}

std::unique_ptr<Recipe> images_recipe(const RecipeContext& context) {
  return std::make_unique<ImagesRecipe>(context);
}

}  // namespace shardsmith
