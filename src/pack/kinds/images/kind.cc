#include "base/md5.h"
#include "formats/image/image.h"
#include "pack/asked_columns.h"
#include "pack/column_names.h"
#include "pack/kinds/images/classes.h"
#include "pack/kinds/images/images.h"
#include "pack/kinds/images/step_images.h"

namespace shardsmith {
namespace {

std::optional<FolderChoice> choose_images(const DataFolder& folder) {
  if (folder.has(is_image_extension) || !folder.file_lists().empty()) {
    return row_files(folder, is_image_extension);
  }
  if (auto others = first_of(folder, {is_tar_extension, is_table_extension})) return others;
  if (!folder.datasets().empty() || !folder.saved_datasets().empty()) return {};
  // Images are also known by their content.
  return FolderChoice{nullptr, [](std::string_view) { return true; }};
}

void identify_image(const std::string& md5, const arrow::RecordBatch& batch, int64_t row,
                    FileIdentity& identity) {
  identity.key = hash128(md5);
  identity.whole = [digest = hash128(text_in(batch, "caption", row))] { return digest; };
}

class ImagesKind : public Kind {
 public:
  ImagesKind()
      : Kind({"images", "Pack images with their captions and other columns",
              "captions.csv -o dataset --validation 0.01"}) {}

  PackOptions defaults() const override {
    PackOptions options = Kind::defaults();
    options.shard_rows = 5000;
    return options;
  }

  void complete(PackOptions& options) const override {
    Kind::complete(options);
    if (options.max_side.value_or(1) < 1) throw UsageError("--max-side must be at least 1");
    check_image_columns(options);
  }

  bool adds(const arrow::Schema& /*schema*/, std::string_view column,
            const Settings& settings) const override {
    return image_outputs(settings.options).contains(std::string(column));
  }
  std::vector<std::string> usual_names(const Settings& settings) const override {
    return {"img_path", "image_path", "file_name", "path",  "caption", "text",
            "text_zh",  "text_en",    "md5",       "width", "height",  settings.image_column,
            "id"};
  }
  Use use_of(std::string_view column, const Settings& settings) const override {
    if (is_asked_for(column, settings.options.image_columns)) return Use::kPath;
    return settings.options.labels && is_class_column_name(column) ? Use::kName : Use::kOther;
  }
  bool stores_files_of(std::string_view column, const Settings& settings) const override {
    return !settings.image_column.empty()
               ? use_of(column, settings) == Use::kPath
               : is_usual_path_name(column) || is_other_path_name(column);
  }

  DiscoveryOptions discovery(const PackOptions& options) const override {
    DiscoveryOptions result = Kind::discovery(options);
    result.choose = choose_images;
    return result;
  }
  std::unique_ptr<Source> open(const InputFile& input,
                               const SourceContext& context) const override {
    return input.form == InputFile::Form::kFolder ? image_folder_source(input, context)
                                                  : Kind::open(input, context);
  }

  std::string survey(std::span<const InputFile> inputs, const KeptVersion* kept,
                     const SourceContext& context) const override {
    if (context.settings.options.labels) return survey_classes(inputs, kept, context).to_json();
    if (kept == nullptr && !is_drop_in()) hint_at_class_folders(inputs, *context.warnings);
    return "";
  }

  void identify_file(const Rows& rows, int64_t row, const InputFile& input,
                     const Settings& /*settings*/, FileIdentity& identity) const override {
    const std::string image = io::read_file(io::join(input.location, identity.name));
    probe_image(image);
    identify_image(to_hex(md5(image)), *rows.batch, row, identity);
  }
  bool rejects_file(const std::string& path, const Settings& settings) const override {
    const PackOptions& options = settings.options;
    if (!options.check_pixels && !options.max_side) return false;
    const std::string image = io::read_file(path);
    try {
      check_and_shrink(image, probe_image(image), options, false);
      return false;
    } catch (const BadImage&) {
      return true;
    }
  }
  std::vector<std::string> identity_columns(const Settings& /*settings*/) const override {
    return {"md5", "caption"};
  }
  void identify_row(const arrow::RecordBatch& batch, int64_t row,
                    FileIdentity& identity) const override {
    identify_image(text_in(batch, "md5", row), batch, row, identity);
  }
  std::vector<Digest> keys_at(const std::string& path,
                              const SourceContext& /*context*/) const override {
    return {hash128(to_hex(md5(io::read_file(path))))};
  }

  std::unique_ptr<Recipe> recipe(const RecipeContext& context) const override {
    return images_recipe(context);
  }
};

// HunyuanDiT's csv2arrow.py.
class Csv2Arrow : public ImagesKind {
 public:
  std::string name() const override { return "csv2arrow"; }
  bool is_drop_in() const override { return true; }

  // There a shard's number stands for its rows, so its size must not cut it.
  PackOptions defaults() const override {
    PackOptions options = ImagesKind::defaults();
    options.shard_size = 1'000'000'000'000'000;
    return options;
  }
};

}  // namespace

const Kind& images_kind() {
  static const ImagesKind kind;
  return kind;
}

const Kind& csv2arrow_kind() {
  static const Csv2Arrow kind;
  return kind;
}

}  // namespace shardsmith
