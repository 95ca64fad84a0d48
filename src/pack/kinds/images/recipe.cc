#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <utility>

#include "base/buffer_pool.h"
#include "base/json.h"
#include "base/text.h"
#include "columns/file_column.h"
#include "pack/kinds/images/classes.h"
#include "pack/kinds/images/step_images.h"

namespace shardsmith {
namespace {

// The rows that one call of prepare() was given, shared by its steps.
struct ImageWork {
  std::vector<ImageColumn> images;
  std::vector<int64_t> lines;
  BatchPtr kept_columns;
  std::shared_ptr<const arrow::KeyValueMetadata> metadata;
  /// For each row, what is wrong with it before any file is read.
  std::vector<std::optional<Reject>> faults;
};

Reject with_column_named(Reject reject, const ImageColumn& column) {
  if (!column.is_main) reject.reason = fmt::format("its '{}': {}", column.name(), reject.reason);
  return reject;
}

std::optional<Reject> fault_in_row(std::span<const ImageColumn> images, int64_t row) {
  for (const ImageColumn& column : images) {
    const std::span<const FileRef> files = column.cells.of(row);
    const bool is_absent = column.is_main ? files[0].state == FileRef::State::kUnnamed
                                          : !is_valid(column.cells.column(), row);
    if (column.is_required && is_absent) {
      return Reject{0, "no image", "the row names no image", files.empty() ? "" : files[0].written};
    }
    for (const FileRef& file : files) {
      if (!file.is_bad()) continue;
      Reject reject = file.reject();
      if (file.state == FileRef::State::kNotAFile) reject.kind = "not an image";
      return with_column_named(std::move(reject), column);
    }
  }
  return std::nullopt;
}

BatchPtr caption_alone(const arrow::RecordBatch& batch, const InputFile& input) {
  const std::vector<std::string> names = batch.schema()->field_names();
  const auto caption = find_name(names, "text_zh");
  if (!caption) {
    fail<DataError>("{} has no column text_zh. Its columns are {}.", input.name,
                    quoted_list(names));
  }
  Columns columns;
  columns.add("text_zh", batch.column_data()[*caption]);
  return columns.finish(batch.num_rows());
}

class ImagesRecipe : public Recipe {
 public:
  explicit ImagesRecipe(const RecipeContext& context)
      : Recipe(context), appends_(context.kept != nullptr) {
    if (settings_.options.labels) classes_ = Classes::from_json(context.survey);
  }

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override {
    if (rows.lines.empty()) return {};
    copy_arrays(rows, input);
    const auto work = std::make_shared<ImageWork>(
        ImageWork{find_image_columns(*rows.batch, input, settings_, starts_input), rows.lines});
    work->kept_columns = kept_columns(rows, *work, input);
    work->metadata = features(*work);
    if (starts_input) advise(rows, *work);
    const int64_t count = std::ssize(rows.lines);
    for (int64_t row = 0; row < count; ++row)
      work->faults.push_back(fault_in_row(work->images, row));

    std::vector<Step> steps;
    for (int64_t begin = 0, end = 0; begin < count; begin = end) {
      for (int64_t bytes = 0; end < count; ++end) {
        int64_t size = 0;
        for (const ImageColumn& column : work->images)
          size += bytes_in(*work, column, end, end + 1);
        if (bytes > 0 && bytes + size >= kBatchBytes) break;
        bytes += size;
      }
      int64_t footprint = 0;
      for (const ImageColumn& column : work->images) {
        footprint += buffers_.footprint(bytes_in(*work, column, begin, end) + 1);
      }
      steps.push_back({footprint, work->lines[end - 1],
                       [this, work, begin, end] { return run(*work, begin, end); }});
    }
    return steps;
  }

  std::string id_column(const std::string& named) const override {
    return named.empty() ? "md5" : named;
  }
  bool makes_whole_batches() const override { return true; }

 private:
  static int64_t bytes_in(const ImageWork& work, const ImageColumn& column, int64_t begin,
                          int64_t end) {
    int64_t bytes = 0;
    for (int64_t row = begin; row < end; ++row) {
      bytes += work.faults[row] ? 0 : column.cells.bytes_of(row);
    }
    return bytes;
  }

  BatchPtr kept_columns(const Rows& rows, const ImageWork& work, const InputFile& input) const {
    if (drop_in_) return caption_alone(*rows.batch, input);
    Columns columns = columns_beside_images(*rows.batch, work.images, settings_);
    if (classes_) columns.add("label", classes_->labels_of(rows, input, settings_));
    return columns.finish(rows.batch->num_rows());
  }

  // Spelled as a merge of features would spell them, or an append would rewrite its new shards.
  std::shared_ptr<const arrow::KeyValueMetadata> features(const ImageWork& work) const {
    const Json image = {{"_type", "Image"}};
    Json listed = Json::object();
    if (classes_) listed["label"] = {{"names", classes_->names}, {"_type", "ClassLabel"}};
    for (const ImageColumn& column : work.images) {
      if (!settings_.options.hf_images) break;
      listed[column.name()] =
          column.cells.has_lists() ? Json{{"feature", image}, {"_type", "Sequence"}} : image;
    }
    if (listed.empty()) return nullptr;
    // Format 1 has spaces in this one.
    const std::string text = listed == Json{{"image", image}}
                                 ? R"({"info": {"features": {"image": {"_type": "Image"}}}})"
                                 : dump({{"info", {{"features", listed}}}});
    return arrow::key_value_metadata({"huggingface"}, {text});
  }

  void advise(const Rows& rows, const ImageWork& work) const {
    const arrow::RecordBatch& kept = *work.kept_columns;
    if (rows.names_own_files && !classes_ && !appends_ &&
        kept.schema()->GetFieldIndex("cls") >= 0) {
      warnings_.add("the samples have .cls files. --labels makes those a column of class numbers.");
    }
    for (int i = 0; settings_.options.max_side && i < kept.num_columns(); ++i) {
      for (int64_t row = 0; row < kept.num_rows(); ++row) {
        const auto bytes = part_at(*kept.column_data()[i], row, "bytes");
        if (!bytes || !has_image_signature(*bytes)) continue;
        warnings_.add(
            fmt::format("--max-side does not shrink the images in '{0}'. To shrink them too, give "
                        "--image-column for the image, and again for '{0}'.",
                        printable(kept.column_name(i))));
        break;
      }
    }
  }

  Rows run(const ImageWork& work, int64_t begin, int64_t end) const {
    std::vector<StepImages> columns;
    columns.reserve(work.images.size());
    for (const ImageColumn& column : work.images) {
      columns.emplace_back(column, settings_.options,
                           buffers_.get(bytes_in(work, column, begin, end) + 1));
    }
    Rows result;
    std::vector<int64_t> rows;
    for (int64_t row = begin; row < end; ++row) {
      std::optional<Reject> fault = work.faults[row];
      // An image and its mask shrink together or not at all.
      bool shrinks = true;
      for (size_t i = 0; i < columns.size() && !fault; ++i) {
        if (const auto bad = columns[i].read_row(row))
          fault = with_column_named(*bad, work.images[i]);
        shrinks =
            shrinks && (work.images[i].cells.has_lists() || !columns[i].has_unshrinkable_image());
      }
      if (fault) {
        fault->line = work.lines[row];
        result.rejects.push_back(std::move(*fault));
        continue;
      }
      for (size_t i = 0; i < columns.size(); ++i) {
        columns[i].keep_row(shrinks || work.images[i].cells.has_lists(), result.tallies);
      }
      rows.push_back(row);
      result.lines.push_back(work.lines[row]);
    }

    const BatchPtr kept = take_rows(*work.kept_columns, rows);
    if (const int64_t count = classes_ ? kept->column_data().back()->GetNullCount() : 0;
        count > 0) {
      result.tallies["rows that are in no class, and whose label is null"] = count;
    }
    Columns all{kept->schema()->fields(), kept->column_data()};
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i].add_columns(rows, drop_in_ || !work.images[i].is_main, all);
    }
    result.batch = all.finish(kept->num_rows(), work.metadata);
    return result;
  }

  bool drop_in_ = settings_.kind->is_drop_in();
  bool appends_;
  std::optional<Classes> classes_;
  BufferPool buffers_{kBatchBytes};
};

}  // namespace

std::unique_ptr<Recipe> images_recipe(const RecipeContext& context) {
  return std::make_unique<ImagesRecipe>(context);
}

}  // namespace shardsmith
