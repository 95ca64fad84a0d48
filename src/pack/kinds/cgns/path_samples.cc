// Finds the samples in a folder, by the rules in docs/simulations.md.

#include <deque>
#include <ranges>
#include <set>

#include "base/text.h"
#include "io/folder.h"
#include "pack/kinds/cgns/cgns.h"
#include "pack/sources/sources.h"
#include "simulation/plaid/hf_reader.h"
#include "simulation/plaid/layout.h"
#include "simulation/plaid/legacy.h"

namespace shardsmith {
namespace {

class PathSamples : public Source {
 public:
  PathSamples(const InputFile& input, const SourceContext& context, plaid::Layout layout,
              plaid::MetadataPtr metadata)
      : context_(context),
        folder_(input.form == InputFile::Form::kFolder ? input.folder : nullptr),
        layout_(std::move(layout)),
        metadata_(std::move(metadata)),
        output_(io::canonical(context.output)) {
    const std::string name = io::name_of(input.location);
    if (input.form == InputFile::Form::kFile) {
      found_.push_back({name, "", {input.location}});
    } else if (layout_.kind == plaid::Layout::Kind::kCgns) {
      for (const std::string& split : layout_.splits) {
        places_.push_back({io::join(layout_.samples, split), split, split, true});
      }
    } else if (layout_.kind == plaid::Layout::Kind::kLegacy) {
      places_.push_back({layout_.samples, "", "", true});
      legacy_splits_ = plaid::legacy_splits(input.location, *context.warnings);
    } else {
      places_.push_back({input.location, "", "", true});
    }
    for (Place& place : places_) place.share = 1.0 / static_cast<double>(places_.size());
    if (!folder_) return;
    folder_->for_each([&](std::string_view file) {
      if (!is_one_of(extension_of(file), {"pvd", "pvtu"})) return;
      add_listed_files(io::join(folder_->path(), file), listed_);
    });
  }

  Chunk read(int64_t /*max_records*/, Hasher& digest) override {
    while (found_.empty() && !places_.empty()) {
      const Place place = std::move(places_.front());
      places_.pop_front();
      visit(place);
    }
    if (found_.empty()) report_unread();
    if (found_.empty()) return {};
    Found sample = std::move(found_.front());
    found_.pop_front();
    done_ += sample.share;
    ++line_;

    digest.add_item(sample.id);
    try {
      add_sample_to_digest(sample.files, digest);
      if (!is_utf8(sample.id)) throw DataError("its name is not UTF-8");
      BatchPtr row;
      if (layout_.kind == plaid::Layout::Kind::kLegacy) {
        row = plaid::legacy_columns(io::join(layout_.samples, sample.id), digest);
        const auto split = legacy_splits_.of(split_number(sample.id).number);
        if (split) sample.split = *split;
      }
      return sample_chunk(line_, sample.id, row, sample.split,
                          parts_of_files(sample.files, context_.settings.encoding), metadata_);
    } catch (const DataError& error) {
      return rejected_sample(line_, printable(sample.id, 1000), error.what());
    } catch (const NotFoundError&) {
      return rejected_sample(line_, printable(sample.id, 1000), "a link leads to no file");
    }
  }

  double fraction() const override { return done_; }

 private:
  struct Place {
    std::string path;
    std::string relative;
    std::string split;
    /// Whether it is the input itself or a split's folder, which hold samples rather than steps.
    bool is_top;
    /// Of the whole input.
    double share = 1;
  };

  struct Found {
    std::string id;
    std::string split;
    std::vector<std::string> files;
    double share = 1;
  };

  void report_unread() const {
    if (!folder_) return;
    UnreadFiles unread;
    folder_->for_each([&](std::string_view file) {
      if (!is_mesh_extension(extension_of(file))) unread.add(file);
    });
    unread.report(folder_->path(), *context_.warnings);
  }

  SampleFolder list(const std::string& path) const {
    return list_sample_folder(path, context_.settings.encoding, *context_.warnings, listed_);
  }

  bool is_one_sample(const Place& place, const SampleFolder& folder) const {
    const std::string asked = context_.settings.options.sample_per.value_or("");
    if (!asked.empty()) return asked == "folder";
    if (!folder.is_series) return false;
    if (!place.is_top) return true;
    if (!states_successive_times(folder.files, context_.settings.encoding)) return false;
    context_.warnings->add(fmt::format(
        "the files in {} are taken as the steps of one sample, since they state different times. "
        "--sample-per file makes each a sample.",
        printable(io::name_of(place.path))));
    return true;
  }

  void visit(const Place& place) {
    const std::string canonical = io::canonical(place.path);
    if (canonical == output_ || !visited_.insert(canonical).second) return;
    SampleFolder folder = list(place.path);
    const std::string id = place.relative.empty() ? io::name_of(canonical) : place.relative;
    const bool is_plaid = layout_.kind != plaid::Layout::Kind::kNone;

    // One of PLAID's samples, which in the older layout may have no mesh.
    const bool has_meshes =
        folder.files.empty() && folder.folders == std::vector<std::string>{"meshes"};
    if (is_plaid ? !place.is_top : has_meshes) {
      const std::string meshes = io::join(place.path, "meshes");
      SampleFolder steps = io::exists(meshes) ? list(meshes) : SampleFolder();
      if (is_plaid || (!steps.files.empty() && io::name_of(steps.files[0]).starts_with("mesh_"))) {
        found_.push_back({id, place.split, std::move(steps.files), place.share});
        return;
      }
    }

    if (is_plaid) folder.files.clear();
    if (!folder.files.empty() && is_one_sample(place, folder)) {
      found_.push_back({id, place.split, std::move(folder.files)});
    } else {
      for (const std::string& path : folder.files) {
        found_.push_back({io::join(place.relative, io::name_of(path)), place.split, {path}});
      }
    }
    for (const std::string& path : is_plaid ? std::vector<std::string>() : folder.singles) {
      found_.push_back({io::join(place.relative, io::name_of(path)), place.split, {path}});
    }
    const double share = place.share / static_cast<double>(found_.size() + folder.folders.size());
    for (Found& sample : found_) sample.share = share;
    for (const std::string& name : std::views::reverse(folder.folders)) {
      const std::string split = place.is_top && place.split.empty() ? split_of_keyword(name) : "";
      places_.push_front({io::join(place.path, name), io::join(place.relative, name),
                          split.empty() ? place.split : split, !split.empty(), share});
    }
  }

  SourceContext context_;
  /// Null for a file, and for a PLAID dataset.
  std::shared_ptr<const DataFolder> folder_;
  plaid::Layout layout_;
  plaid::MetadataPtr metadata_;
  plaid::LegacySplits legacy_splits_;
  std::string output_;
  std::set<std::string> visited_;
  /// By the .pvd and .pvtu files anywhere in the folder.
  std::set<std::string> listed_;
  std::deque<Place> places_;
  std::deque<Found> found_;
  int64_t line_ = 0;
  double done_ = 0;
};

// PLAID's hf_datasets back end.
class TableSamples : public Source {
 public:
  TableSamples(std::string folder, plaid::Layout layout, plaid::MetadataPtr metadata)
      : folder_(std::move(folder)), layout_(std::move(layout)), metadata_(std::move(metadata)) {}

  Chunk read(int64_t /*max_records*/, Hasher& digest) override {
    for (; split_ < layout_.splits.size(); ++split_, reader_.reset(), position_ = 0) {
      const std::string& split = layout_.splits[split_];
      if (!reader_) reader_.emplace(folder_, split);
      std::optional<plaid::HfSample> sample = reader_->next(digest);
      if (!sample) continue;
      return sample_chunk(++line_, fmt::format("{}/sample_{:09}", split, position_++), nullptr,
                          split, {{sample->bytes, "", std::move(sample->open)}}, metadata_);
    }
    return {};
  }

 private:
  std::string folder_;
  plaid::Layout layout_;
  plaid::MetadataPtr metadata_;
  std::optional<plaid::HfReader> reader_;
  size_t split_ = 0;
  int64_t position_ = 0;
  int64_t line_ = 0;
};

}  // namespace

Chunk sample_chunk(int64_t line, std::string_view id, const BatchPtr& row, std::string split,
                   std::vector<SamplePart> parts, plaid::MetadataPtr metadata) {
  Columns columns;
  if (!row || !find_name(row->schema()->field_names(), "id")) columns.add("id", one_text(id));
  for (int i = 0; row && i < row->num_columns(); ++i)
    columns.add(row->schema()->field(i), row->column_data(i));
  int64_t bytes = 0;
  for (const SamplePart& part : parts) bytes += part.bytes;
  return ready_chunk({.batch = columns.finish(1, std::move(metadata)),
                      .lines = {line},
                      .split = std::move(split),
                      .parts = std::make_shared<SampleParts>(SampleParts{std::move(parts)})},
                     bytes);
}

Chunk rejected_sample(int64_t line, std::string id, std::string reason) {
  return ready_chunk({.rejects = {{line, "unreadable", std::move(reason), std::move(id)}},
                      .parts = std::make_shared<SampleParts>()},
                     0);
}

std::unique_ptr<Source> sample_path_source(const InputFile& input, const SourceContext& context) {
  plaid::Layout layout;
  if (input.form != InputFile::Form::kFile) layout = plaid::find_layout(input.location);
  const plaid::MetadataPtr metadata = layout.kind == plaid::Layout::Kind::kNone
                                          ? nullptr
                                          : plaid::read_metadata(input.location, *context.warnings);
  if (layout.kind == plaid::Layout::Kind::kHfDatasets) {
    return std::make_unique<TableSamples>(input.location, std::move(layout), metadata);
  }
  return std::make_unique<PathSamples>(input, context, std::move(layout), metadata);
}

}  // namespace shardsmith
