// Finding the images, texts, arrays and samples that a dataset holds already, wherever they now
// sort and whatever they are now called.

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/heartbeat.h"
#include "base/json.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "dataset/views/views.h"
#include "pack/appending/history.h"
#include "pack/kind.h"
#include "pack/planner.h"

namespace shardsmith {
namespace {

// A record that no span vouches for.
struct Candidate {
  size_t input;
  int64_t position;
  FileIdentity identity;
  bool is_packed = false;
};

// A row with the key or the name of some candidate.
struct SimilarRow {
  FileIdentity identity;
  bool is_claimed = false;
  /// The last folder in which its file was looked for in vain.
  std::string gone_from;
};

// The file's name, and that of any object within it.
std::string base_name(const std::string& name) {
  return uncompressed_name(name.substr(name.rfind('/', name.find(":/")) + 1));
}

// A glob finds a.npy where the folder above had years/a.npy.
bool is_same_path(const std::string& first, const std::string& second) {
  const std::string a = "/" + uncompressed_name(first);
  const std::string b = "/" + uncompressed_name(second);
  return a.ends_with(b) || b.ends_with(a);
}

std::string root_of(const InputFile& input) {
  return input.form == InputFile::Form::kFile ? io::parent_of(input.location) : input.location;
}

// Empty if the schema lacks the one that the key needs.
std::vector<std::string> columns_of_identity(const arrow::Schema& schema,
                                             const Settings& settings) {
  std::vector<std::string> columns = settings.kind->identity_columns(settings);
  const auto is_absent = [&](const std::string& name) { return schema.GetFieldIndex(name) < 0; };
  if (columns.empty() || is_absent(columns[0])) return {};
  columns.push_back(settings.kind->name_column());
  std::erase_if(columns, is_absent);
  return columns;
}

std::vector<FileIdentity> identities_of_rows(const arrow::RecordBatch& batch, const Kind& kind) {
  std::vector<FileIdentity> found(batch.num_rows());
  parallel_for(found.size(), {0, Threads::kWhenSlow}, [&](size_t i) {
    const auto row = static_cast<int64_t>(i);
    found[i].name = text_in(batch, kind.name_column(), row);
    if (is_valid(*batch.column_data()[0], row)) kind.identify_row(batch, row, found[i]);
  });
  return found;
}

// A tombstone is three of these: for the key, the file's name and the whole content.
constexpr size_t kMarkDigits = 16;
std::string mark_of(std::string_view bytes) { return fmt::format("{:016x}", hash64(bytes)); }
std::string mark_of(const Digest& digest) { return mark_of(bytes_of(std::span(digest))); }

class Recogniser {
 public:
  Recogniser(std::span<const InputFile> inputs, std::span<InputEntry> entries,
             const KeptVersion& kept, const SourceContext& context)
      : inputs_(inputs),
        entries_(entries),
        kept_(kept),
        context_(context),
        kind_(*context.settings.kind) {}

  void add_candidates(size_t input) {
    int64_t first = 0;
    if (!entries_[input].spans.empty()) {
      try {
        if (Planner({&inputs_[input], 1}, {&entries_[input], 1}, context_, {}).find_new_record() ==
            nullptr)
          return;
        first = entries_[input].spans.back().first + entries_[input].spans.back().records;
      } catch (const InputChanged&) {
        // One file that differs is the planner's to refuse.
        if (inputs_[input].form == InputFile::Form::kFile) return;
      }
    }
    vouched_[input] = first;
    const std::unique_ptr<Source> source = open_source(inputs_[input], context_);
    Hasher unused;
    for (int64_t position = 0;; heartbeat()) {
      const Chunk chunk = source->read(position < first ? first - position : 256, unused);
      if (chunk.records == 0) return;
      if (position >= first) add_chunk(input, chunk.decode());
      position += chunk.records;
    }
  }

  bool has_candidates() const { return !candidates_.empty(); }

  void find_similar_rows() {
    const auto columns = columns_of_identity(*kept_.manifest.schema, context_.settings);
    if (columns.empty()) return;
    std::set<Digest> wanted;
    for (const Candidate& file : candidates_) {
      wanted.insert({file.identity.key.value_or(Digest()), hash128(base_name(file.identity.name))});
    }
    kept_.scan(columns, [&](const arrow::RecordBatch& batch) {
      for (FileIdentity& row : identities_of_rows(batch, kind_)) {
        if (!row.key ||
            (!wanted.contains(*row.key) && !wanted.contains(hash128(base_name(row.name)))))
          continue;
        SimilarRow& kept = rows_.emplace_back(SimilarRow{std::move(row)});
        by_key_[kept.identity.key.value_or(Digest())].push_back(&kept);
        by_name_[base_name(kept.identity.name)].push_back(&kept);
      }
    });
  }

  // Each row stands for one file. A file with a row's content under another name is that row's
  // only if the original is gone: otherwise it is a copy, which a new pack would take too.
  void match() {
    for (const bool is_exact : {true, false}) {
      for (Candidate& file : candidates_) {
        for (SimilarRow* row : by_name_[base_name(file.identity.name)]) {
          const std::string& name = row->identity.name;
          if (is_exact ? name == file.identity.name : is_same_path(name, file.identity.name))
            claim(file, *row);
        }
      }
    }
    const Candidate* renamed = nullptr;
    int64_t count = 0;
    for (Candidate& file : candidates_) {
      if (file.is_packed || !file.identity.key) continue;
      std::vector<SimilarRow*>& rows = by_key_[*file.identity.key];
      std::erase_if(rows,
                    [&](SimilarRow* row) { return row->is_claimed || is_still_there(*row, file); });
      for (SimilarRow* row : rows) claim(file, *row);
      if (file.is_packed && count++ == 0) renamed = &file;
    }
    if (renamed != nullptr) {
      context_.warnings->add(
          fmt::format("{} {} in the dataset under another name, such as {}, and not added again",
                      format_count(count, "file"), count == 1 ? "is" : "are", path_of(*renamed)));
    }
    keep_deleted();
    keep_rejects();
  }

  // A new file can have the name of an old one from another folder, but not from its own.
  void check_changes(const Places& earlier) {
    std::set<std::string> places;
    for (const auto& [name, place] : earlier.inputs) places.insert(place);
    std::set<std::string> absent;
    for (const InputEntry& recorded : kept_.manifest.inputs) absent.insert(recorded.name);
    for (const InputEntry& entry : entries_) absent.erase(entry.name);
    for (const Candidate& file : candidates_) {
      // What follows the vouched records is new to its folder.
      if (file.is_packed || vouched_.at(file.input) > 0) continue;
      const bool is_known = !entries_[file.input].spans.empty();
      if (std::ranges::none_of(by_name_[base_name(file.identity.name)], [&](const SimilarRow* row) {
            return !row->is_claimed &&
                   (is_known ? file.identity.name == row->identity.name
                             : is_same_path(file.identity.name, row->identity.name));
          })) {
        continue;
      }
      const std::string path = path_of(file);
      if (is_known && absent.empty()) {
        fail<ConflictError>(
            "{} has changed since it was packed, and --append only adds rows. Pass --overwrite to "
            "replace the dataset.",
            printable(path, 1000));
      }
      for (std::string at = path; at != io::parent_of(at); at = io::parent_of(at)) {
        if (!is_known && !places.contains(checksum(at))) continue;
        context_.warnings->add(fmt::format(
            "{} differs from the file of that name that was packed, and is added beside it", path));
        break;
      }
    }
  }

  void write_spans() {
    std::map<size_t, std::vector<bool>> packed;
    for (const auto& [input, count] : vouched_) packed[input].assign(count, true);
    for (const Candidate& file : candidates_) {
      std::vector<bool>& flags = packed[file.input];
      flags.resize(std::max<size_t>(flags.size(), file.position + 1));
      flags[file.position] = file.is_packed;
    }
    for (const auto& [input, flags] : packed) {
      const int64_t count = std::ranges::count(flags, true);
      InputEntry& entry = entries_[input];
      if (count == vouched_.at(input) && (count > 0 || entry.spans.empty())) continue;
      if (entry.spans.empty() && inputs_[input].form != InputFile::Form::kFile) {
        context_.warnings->add(fmt::format(
            "{} of {} {} in the dataset already, and not added again", format_count(count, "file"),
            inputs_[input].input.path, count == 1 ? "is" : "are"));
      }
      entry.spans = spans_of(input, flags);
      entry.whole = spans_of(input, std::vector<bool>(flags.size(), true));
    }
  }

 private:
  std::string path_of(const Candidate& file) const {
    const InputFile& input = inputs_[file.input];
    return input.form == InputFile::Form::kFile
               ? input.location
               : io::join(input.location, kind_.file_of(file.identity.name));
  }

  // These sources count lines from 1, a record each.
  void add_chunk(size_t input, const Rows& rows) {
    const size_t first = candidates_.size();
    for (const int64_t line : rows.lines) candidates_.push_back({input, line - 1});
    parallel_for(rows.lines.size(), {0, Threads::kWhenSlow}, [&](size_t row) {
      candidates_[first + row].identity =
          identity_of_file(rows, static_cast<int64_t>(row), inputs_[input], context_.settings);
    });
    for (const Reject& reject : rows.rejects) {
      candidates_.push_back({input, reject.line - 1, {reject.path}});
    }
  }

  static void claim(Candidate& file, SimilarRow& row) {
    heartbeat();
    if (file.is_packed || row.is_claimed || file.identity.key != row.identity.key) return;
    file.is_packed = row.is_claimed =
        !row.identity.whole || whole_of(row.identity) == whole_of(file.identity);
  }

  // Looks in the folder of a file with the row's key, and in the one above.
  bool is_still_there(SimilarRow& row, const Candidate& file) const {
    const auto is_in = [&](const std::string& folder) {
      const std::string path = io::join(folder, kind_.file_of(row.identity.name));
      const io::Kind found = io::status(path).kind;
      if (found != io::Kind::kFile) return found == io::Kind::kFolder;
      return std::ranges::count(kind_.keys_at(path, context_),
                                row.identity.key.value_or(Digest())) > 0;
    };
    const std::string root = root_of(inputs_[file.input]);
    if (row.identity.name.empty() || row.gone_from == root) return false;
    row.gone_from = root;
    return is_in(root) || is_in(io::parent_of(root));
  }

  // Hashes it once.
  static Digest whole_of(FileIdentity& identity) {
    const Digest digest = identity.whole();
    identity.whole = [digest] { return digest; };
    return digest;
  }

  bool was_deleted(FileIdentity& file) const {
    const std::vector<std::string>& all = kept_.manifest.deleted;
    const std::string key = file.key ? mark_of(*file.key) : "none";
    for (auto at = std::ranges::lower_bound(all, key); at != all.end() && at->starts_with(key);
         ++at) {
      if (!file.whole || at->substr(kMarkDigits).starts_with(mark_of(base_name(file.name))) ||
          at->ends_with(mark_of(whole_of(file)))) {
        return true;
      }
    }
    return false;
  }

  void keep_deleted() {
    int64_t count = 0;
    const Candidate* example = nullptr;
    for (Candidate& file : candidates_) {
      if (file.is_packed || !was_deleted(file.identity)) continue;
      file.is_packed = true;
      if (count++ == 0) example = &file;
    }
    if (example == nullptr) return;
    context_.warnings->add(
        fmt::format("{} whose rows were deleted or updated, such as {}, {} not added again",
                    format_count(count, "file"), path_of(*example), count == 1 ? "is" : "are"));
  }

  // A file that was rejected, and still would be, is accounted for.
  void keep_rejects() {
    const std::string path = kept_.folder.file(kRejectsFile);
    if (std::ranges::all_of(candidates_, &Candidate::is_packed) || !io::exists(path)) return;
    const std::string text = io::read_file(path);
    std::set<std::pair<std::string, std::string>> rejected;
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      const Json reject = parse_json_or_null(text.substr(start, end - start));
      if (reject.is_object()) rejected.emplace(reject.value("file", ""), reject.value("path", ""));
    }
    for (Candidate& file : candidates_) {
      if (file.is_packed) continue;
      file.is_packed =
          rejected.contains({entries_[file.input].name, as_utf8(file.identity.name)}) &&
          (!file.identity.key || kind_.rejects_file(path_of(file), context_.settings));
    }
  }

  std::vector<Span> spans_of(size_t input, const std::vector<bool>& flags) const {
    std::vector<Span> spans;
    const std::unique_ptr<Source> source = open_source(inputs_[input], context_);
    for (auto run = flags.begin(); run != flags.end();) {
      const auto end = std::find(run, flags.end(), !*run);
      Hasher digest;
      for (int64_t left = end - run, count = 1; left > 0 && count > 0; left -= count) {
        heartbeat();
        count = source->read(std::min<int64_t>(left, 1 << 14), digest).records;
      }
      if (*run) spans.push_back({run - flags.begin(), end - run, digest.hex()});
      run = end;
    }
    return spans;
  }

  std::span<const InputFile> inputs_;
  std::span<InputEntry> entries_;
  const KeptVersion& kept_;
  const SourceContext& context_;
  const Kind& kind_;
  /// For each input with candidates, how many of its first records are as they were packed.
  std::map<size_t, int64_t> vouched_;
  std::vector<Candidate> candidates_;
  std::deque<SimilarRow> rows_;
  std::map<Digest, std::vector<SimilarRow*>> by_key_;
  std::map<std::string, std::vector<SimilarRow*>> by_name_;
};

}  // namespace

FileIdentity identity_of_file(const Rows& rows, int64_t row, const InputFile& input,
                              const Settings& settings) {
  FileIdentity identity{text_in(*rows.batch, settings.kind->name_column(), row)};
  try {
    settings.kind->identify_file(rows, row, input, settings, identity);
  } catch (const DataError&) {
    identity.key.reset();
  } catch (const UsageError&) {
    identity.key.reset();
  } catch (const NotFoundError&) {
    identity.key.reset();
  }
  return identity;
}

std::vector<std::string> tombstones_of(const Dataset& rows, const Settings& settings) {
  const std::vector<std::string> columns = columns_of_identity(*rows.schema(), settings);
  std::vector<std::string> tombstones;
  if (columns.empty() || columns.back() != settings.kind->name_column()) return tombstones;
  scan_rows(rows.select_columns(columns), [&](int64_t /*first*/, const BatchPtr& batch) {
    for (const FileIdentity& row : identities_of_rows(*batch, *settings.kind)) {
      if (!row.key) continue;
      tombstones.push_back(mark_of(*row.key) + mark_of(base_name(row.name)) +
                           mark_of(row.whole ? row.whole() : *row.key));
    }
  });
  return tombstones;
}

void recognise_files(std::span<const InputFile> inputs, std::span<InputEntry> entries,
                     const KeptVersion& kept, const Places& earlier, const SourceContext& context) {
  Recogniser recogniser(inputs, entries, kept, context);
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A folder with a layout of its own knows its rows by their position.
    const bool has_layout = inputs[i].form == InputFile::Form::kFolder && !inputs[i].folder;
    if (is_of_files(inputs[i], context.settings) && !has_layout) recogniser.add_candidates(i);
  }
  if (recogniser.has_candidates()) {
    recogniser.find_similar_rows();
    recogniser.match();
    recogniser.check_changes(earlier);
  }
  recogniser.write_spans();
}

}  // namespace shardsmith
