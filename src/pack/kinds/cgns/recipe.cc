// Any thread opens and measures the pieces of a sample. The writer's thread joins them in order and
// stages their arrays, so that the files do not depend on the number of threads.

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "columns/blobs.h"
#include "columns/cells.h"
#include "columns/file_column.h"
#include "formats/cgns/file.h"
#include "formats/vtk/file.h"
#include "io/folder.h"
#include "pack/kinds/cgns/array_stager.h"
#include "pack/kinds/cgns/cgns.h"
#include "pack/kinds/cgns/global_columns.h"
#include "simulation/sample_builder.h"
#include "simulation/sample_state.h"
#include "simulation/tree_schema.h"

namespace shardsmith {
namespace {

constexpr std::string_view kTimesColumn = "sample_times";

// The row that a sample belongs to.
struct SampleRow {
  BatchPtr batch;
  int64_t row = 0;
  int64_t line = 0;
  std::string split;
  /// Of the column that names or holds the sample, or -1.
  int column = -1;
  std::string id;
};

struct Opened {
  MeasuredPiece piece;
  /// Why there is none, and the kind of reject.
  std::string problem;
  std::string_view kind = "unreadable";
};

// Whether a node lies where the things are that samples tend to share.
std::vector<bool> mark_mesh(const std::vector<MeasuredNode>& nodes) {
  std::vector<bool> is_mesh;
  is_mesh.reserve(nodes.size());
  std::unordered_set<std::string_view> fields;
  for (const MeasuredNode& node : nodes) {
    const std::string& path = node.stored.path;
    const bool is_field = fields.contains(cgns::parent_path(path)) ||
                          is_one_of(node.stored.label, {"FlowSolution_t", "DiscreteData_t",
                                                        "ZoneSubRegion_t", "BCDataSet_t"});
    if (is_field) fields.insert(path);
    is_mesh.push_back(!is_field);
  }
  return is_mesh;
}

int64_t count_times(const SampleRow& place) {
  const auto lists = place.batch->GetColumnByName(std::string(kTimesColumn));
  if (!lists || lists->type_id() != arrow::Type::LIST || lists->IsNull(place.row)) return 0;
  return elements_at(*lists->data(), place.row).length;
}

// Each file is then one step, whatever it says of others.
void keep_whole(std::vector<SamplePart>& parts) {
  for (SamplePart& part : parts) {
    part.open = [open = std::move(part.open)] { return piece_at(0, open().nodes); };
  }
}

std::vector<double> times_in(const SampleRow& place) {
  const int column = place.batch->schema()->GetFieldIndex(kTimesColumn);
  if (column < 0 || !is_valid(*place.batch->column_data()[column], place.row)) return {};
  const DataPtr lists = place.batch->column_data()[column];
  if (!lists->type->Equals(arrow::list(arrow::float64()))) {
    fail<DataError>("its {} is not a list of float64", kTimesColumn);
  }
  const auto run = elements_at(*lists, place.row);
  const double* first = run.array->GetValues<double>(1) + run.start;
  return {first, first + run.length};
}

class CgnsRecipe : public Recipe {
 public:
  explicit CgnsRecipe(const RecipeContext& context) : Recipe(context), globals_(context) {}

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override {
    copy_arrays(rows, input);
    std::vector<Step> steps;
    if (SampleParts* const sample = sample_in(rows)) {
      for (SamplePart& part : sample->parts) steps.push_back(piece_step(std::move(part), 0));
      if (!sample->ends) return steps;
      std::optional<SampleRow> place;
      if (!rows.lines.empty()) {
        const std::string id = own_id(*rows.batch, 0).value_or(std::to_string(rows.lines[0] - 1));
        place = SampleRow{rows.batch, 0, rows.lines[0], rows.split, -1, id};
      }
      steps.push_back(last_step(place));
      return steps;
    }
    if (rows.lines.empty()) return {};
    const int column = find_column(*rows.batch, input, starts_input);
    for (int64_t row = 0; row < std::ssize(rows.lines); ++row) {
      SampleRow place{rows.batch, row, rows.lines[row], "", column};
      place.id = own_id(*rows.batch, row).value_or(usual_id(place));
      std::vector<SamplePart> parts = parts_of_row(place, input);
      if (!is_packed(place) && count_times(place) == std::ssize(parts)) keep_whole(parts);
      for (SamplePart& part : parts) {
        steps.push_back(piece_step(std::move(part), place.line - 1));
      }
      steps.push_back(last_step(place));
    }
    return steps;
  }

  BatchPtr finish(BatchPtr rows, const std::string& split) const override {
    array_stager_.keep(last_.stored);
    trees_.add(last_.stored, last_.moments, split, last_id_);
    trees_.kept_whole += last_.doubt.empty() ? 0 : 1;
    return rows;
  }

  TaskFiles end_task() const override {
    return {array_stager_.end_task(), std::exchange(trees_, {}).to_json()};
  }

 private:
  static std::optional<size_t> find_usual_column(const std::vector<std::string>& names,
                                                 const InputFile& input) {
    using Keys = std::initializer_list<std::string_view>;
    for (const Keys keys :
         {Keys{"cgns", "samplepath"}, Keys{"path", "filepath", "filename", "file", "folder"},
          Keys{"sample"}}) {
      std::vector<std::string> found = names;
      std::erase_if(found,
                    [&](const std::string& name) { return !is_one_of(name_key(name), keys); });
      if (found.size() == 1) return find_name(names, found[0]);
      if (found.empty()) continue;
      fail<DataError>("{}: any of {} could have the samples. Name one with --sample-column.",
                      input.name, quoted_list(found));
    }
    return {};
  }

  int find_column(const arrow::RecordBatch& batch, const InputFile& input, bool starts) const {
    const std::vector<std::string> names = batch.schema()->field_names();
    std::optional<size_t> found;
    if (!column_.empty()) {
      found = find_name(names, column_);
    } else {
      for (size_t i = 0; i < names.size(); ++i) {
        if (holds_samples(*batch.schema()->fields()[i])) found = i;
      }
      if (!found) found = find_usual_column(names, input);
    }
    if (!found && !starts) return -1;
    const FieldPtr field = found ? batch.schema()->fields()[*found] : nullptr;
    if (!found ||
        !(holds_samples(*field) || holds_paths(*field->type()) || holds_bytes(*field->type()))) {
      fail<DataError>(
          "{} has no column '{}' of paths or files' bytes.{} Its columns are {}. Name the one that "
          "has the samples with --sample-column.",
          input.name, printable(column_.empty() ? "sample" : column_), did_you_mean(column_, names),
          quoted_list(names));
    }
    return static_cast<int>(*found);
  }

  static bool is_packed(const SampleRow& place) {
    return place.column >= 0 && holds_samples(*place.batch->schema()->field(place.column));
  }

  static std::optional<std::string_view> part_of(const SampleRow& place, const char* part) {
    if (place.column < 0 || is_packed(place)) return {};
    return part_at(*place.batch->column_data()[place.column], place.row, part);
  }

  static std::string usual_id(const SampleRow& place) {
    const auto path = part_of(place, "path");
    return path ? std::string(*path) : std::to_string(place.line - 1);
  }

  std::vector<SamplePart> parts_of_row(const SampleRow& place, const InputFile& input) const {
    const auto missing = [](const char* reason) {
      return std::vector<SamplePart>{{0, "", [reason]() -> Piece { throw MissingFile(reason); }}};
    };
    if (is_packed(place) && is_valid(*place.batch->column_data()[place.column], place.row)) {
      return {
          {Measurer::kHeldBytes / 4, "", [this, place, &input] { return repack(place, input); }}};
    }
    if (const auto bytes = part_of(place, "bytes")) {
      return {{std::ssize(*bytes), "", [this, bytes = *bytes, keeper = place.batch] {
                 if (vtk::starts_like_vtk(bytes)) return piece_of_tree(vtk::read_contents(bytes));
                 // The last step of the sample holds the batch for as long as values are read.
                 return piece_of_tree(
                     cgns::read_contents(std::make_shared<arrow::Buffer>(bytes), settings_.encoding)
                         .tree);
               }}};
    }
    const std::string written(part_of(place, "path").value_or(""));
    if (trim(written).empty()) return missing("the row names no sample");
    const auto found = find_file(written, input, settings_);
    if (!found) return missing("the file does not exist");
    if (found->status.kind != io::Kind::kFolder) {
      return parts_of_files({found->path}, settings_.encoding);
    }
    std::vector<std::string> files;
    for (const std::string& folder : {found->path, io::join(found->path, "meshes")}) {
      if (files.empty() && io::exists(folder)) {
        SampleFolder listed = list_sample_folder(folder, settings_.encoding, warnings_);
        if (listed.files.empty() && listed.singles.size() > 1) {
          return missing("the folder has several series; name one");
        }
        files = std::move(listed.files);
      }
    }
    return files.empty() ? missing("the folder has no CGNS file or VTU file")
                         : parts_of_files(files, settings_.encoding);
  }

  // A shard of a dataset names its array files from the dataset's folder.
  Piece repack(const SampleRow& place, const InputFile& input) const {
    StoredSample stored = decode_sample(*place.batch->column_data()[place.column], place.row);
    for (std::string& path : stored.files) {
      auto found = find_file(path, input, settings_);
      if (!found) found = find_file("../" + path, input, settings_);
      if (!found) fail<MissingFile>("{} does not exist", printable(path));
      path = found->path;
    }
    std::vector<Digest> hashes;
    hashes.reserve(stored.nodes.size());
    for (const StoredNode& node : stored.nodes) {
      hashes.push_back(node.is_in_file() ? node.hash : Digest());
    }
    Piece piece = piece_of_sample(
        Sample(std::make_shared<Sample::State>(Sample::State{std::move(stored), array_files_})));
    piece.expected = std::move(hashes);
    return piece;
  }

  Opened open(const SamplePart& part) const {
    const auto failed = [&](std::string_view kind, const Error& error) {
      return Opened{{}, (part.name.empty() ? "" : part.name + ": ") + error.what(), kind};
    };
    try {
      return {measurer_.measure(part.open())};
    } catch (const MissingFile& error) {
      return failed("missing", error);
    } catch (const DataError& error) {
      return failed("unreadable", error);
    }
  }

  Step piece_step(SamplePart part, int64_t last_line) const {
    const int64_t bytes = std::min(part.bytes, Measurer::kHeldBytes);
    return {bytes, last_line, [this, part = std::move(part)] {
              return Rows{.in_order = [this, opened = std::make_shared<Opened>(open(part))] {
                take(*opened);
                return Rows();
              }};
            }};
  }

  Step last_step(const std::optional<SampleRow>& place) const {
    return {0, place ? place->line : 0, [this, place] {
              return Rows{.in_order = [this, place] { return end_sample(place); }};
            }};
  }

  void take(const Opened& opened) const {
    if (!failure_.problem.empty()) return;
    if (!opened.problem.empty()) {
      failure_ = opened;
      return;
    }
    try {
      const std::vector<MeasuredNode>& nodes = opened.piece.nodes;
      const std::vector<bool> is_mesh = mark_mesh(nodes);
      builder_.add(opened.piece);
      for (size_t i = 0; i < nodes.size(); ++i) {
        if (nodes[i].stored.is_in_file())
          array_stager_.put(nodes[i].stored.hash, is_mesh[i], nodes[i].load);
      }
    } catch (const DataError& error) {
      failure_.problem = error.what();
    }
  }

  Rows end_sample(const std::optional<SampleRow>& place) const {
    SampleBuilder builder = std::exchange(builder_, {});
    Opened failure = std::exchange(failure_, {});
    if (!place) return {};
    try {
      if (failure.problem.empty()) last_ = std::move(builder).finish(times_in(*place));
    } catch (const DataError& error) {
      failure.problem = error.what();
    }
    if (!failure.problem.empty()) {
      const auto path = part_of(*place, "path");
      return {.rejects = {{place->line, failure.kind, failure.problem,
                           path ? std::string(*path) : place->id}}};
    }
    last_id_ = place->id;
    if (!last_.doubt.empty()) {
      warnings_.add(
          fmt::format("{} is kept whole, as one step: {}", printable(place->id, 200), last_.doubt));
    }
    if (last_.has_guessed_times && !std::exchange(has_told_of_times_, true)) {
      warnings_.add(fmt::format(
          "the files of {} state no times of their own, so their names or order give them. If each "
          "file is a sample, pass --sample-per file.",
          printable(place->id, 200)));
    }
    return {.batch = make_row(*place), .lines = {place->line}, .split = place->split};
  }

  BatchPtr make_row(const SampleRow& place) const {
    const arrow::RecordBatch& batch = *place.batch;
    const std::vector<std::string> names = batch.schema()->field_names();
    const auto rename = [&](int i, std::string name) -> std::optional<std::string> {
      const arrow::Field& field = *batch.schema()->field(i);
      const bool is_source = i == place.column;
      if (name == kTimesColumn ||
          (is_source && (holds_samples(field) || holds_bytes(*field.type()))))
        return {};
      if (is_source && name_key(name) == "sample" && !find_name(names, "sample_path")) {
        name = "sample_path";
      }
      return kept_name(name, names, is_cgns_output);
    };
    Columns columns = columns_with_id(batch, place.row, place.id, rename);
    globals_.add(last_.stored, columns);
    const StoredSample* const sample = &last_.stored;
    columns.add(sample_field("sample"), encode_samples({&sample, 1}));
    return columns.finish(1, batch.schema()->metadata());
  }

  std::string column_ = settings_.options.sample_column.value_or("");
  Measurer measurer_{settings_.options.float32};
  std::shared_ptr<const ArrayFiles> array_files_ = std::make_shared<ArrayFiles>();

  // Only the writer's thread touches these.
  mutable ArrayStager array_stager_{work_, settings_.shard_size};
  mutable TreeSchema trees_;
  mutable GlobalColumns globals_;
  mutable SampleBuilder builder_;
  mutable Opened failure_;
  mutable BuiltSample last_;
  mutable std::string last_id_;
  mutable bool has_told_of_times_ = false;
};

}  // namespace

std::unique_ptr<Recipe> cgns_recipe(const RecipeContext& context) {
  return std::make_unique<CgnsRecipe>(context);
}

}  // namespace shardsmith
