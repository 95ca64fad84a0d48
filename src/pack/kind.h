#pragma once

// All that the rest of a pack knows about a kind of data. Each lives in pack/kinds/.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "dataset/discovery/discovery.h"
#include "io/reader.h"
#include "pack/appending/history.h"
#include "pack/recipe.h"

namespace shardsmith {

/// What tells a file, or the row that was made of it, from others.
struct FileIdentity {
  /// Its path within the folder that it was found in, as the row has it.
  std::string name;
  /// Unset for a file that cannot become a row.
  std::optional<Digest> key;
  /// If set, the key covers only some of the content, and this hashes the rest, or all.
  std::function<Digest()> whole;
};

struct Staged;
/// Gives staged rows what could be known only at the commit. Thread-safe.
using CompleteRows = std::function<BatchPtr(const BatchPtr&)>;

/// The base is the kind whose rows stay as they are. Kinds hold no state.
class Kind {
 public:
  explicit Kind(KindSummary text) : summary(text) {}
  virtual ~Kind() = default;

  const KindSummary summary;
  /// What the manifest calls it. A preset has a name of its own, and another kind's options.
  virtual std::string name() const { return std::string(summary.name); }
  /// Whether it stands in for another program: then its shards lie in one folder, numbered by their
  /// place in the input, it waits for another writer, and its messages advise no flags.
  virtual bool is_drop_in() const { return false; }

  // Options.

  virtual PackOptions defaults() const;
  /// Checks its own options, and gives them their usual form. Throws UsageError.
  virtual void complete(PackOptions& options) const;
  /// Warns of the caller's own options that the others, or the inputs, leave without effect.
  virtual void warn_of_unused(const PackOptions& given, std::span<const InputFile> inputs,
                              const SourceContext& context) const;
  /// Adds what the manifest says of an option, if anything.
  virtual void record(const PackOption& option, const Json& value, const PackOptions& options,
                      Json& recorded) const;

  // Columns.

  /// Whether the recipe makes this column of `schema`. An input's is then kept as input_<name>.
  virtual bool adds(const arrow::Schema&, std::string_view, const Settings&) const { return false; }
  /// Names whose spelling it knows.
  virtual std::vector<std::string> usual_names(const Settings&) const { return {}; }
  /// What the recipe takes an input's column for. Any but kOther is text in a CSV, and kJson is
  /// read from JSON as its text, which keeps the order of keys and allows values of any type.
  enum class Use : uint8_t { kOther, kPath, kDocument, kName, kJson };
  virtual Use use_of(std::string_view, const Settings&) const { return Use::kOther; }
  /// Whether that is ever kDocument.
  virtual bool has_documents() const { return false; }
  /// Whether it would store the files that a column of this name names.
  virtual bool stores_files_of(std::string_view, const Settings&) const { return false; }
  /// Throws DataError unless the declared column is among a dataset's `names`, or was dropped.
  virtual void check_declared(const std::string& column, const std::vector<std::string>& names,
                              const Settings& settings) const;
  /// Throws DataError for a column of staged rows whose blobs it does not copy.
  virtual void check_staged(const arrow::Field& field) const;

  // Inputs.

  /// Which of a folder's files it reads.
  virtual DiscoveryOptions discovery(const PackOptions& options) const;
  /// For a folder with a layout of its own: from each split to the table that stands for it, if so.
  virtual std::map<std::string, std::string> tables_of(const std::string&) const { return {}; }
  /// Whether each record of this file is an object of its own, as in the folders that it reads.
  virtual bool is_own_file(const InputFile&, const Settings&) const { return false; }
  /// The source of a folder, or of another input that is no table. Null for the others.
  virtual std::unique_ptr<Source> open(const InputFile& input, const SourceContext& context) const;
  /// Whether a file's name says that it is a document, whatever it starts like.
  virtual bool is_document(const InputFile&) const { return false; }
  /// The source of text that is not to be read as a table, which then takes the reader; or null.
  virtual std::unique_ptr<Source> open_text(io::Reader&, const InputFile&,
                                            const SourceContext&) const {
    return nullptr;
  }

  /// What its recipe has to know of all inputs before the first row. The plan keeps it, so workers
  /// need not look again. The version is null unless the pack appends.
  virtual std::string survey(std::span<const InputFile>, const KeptVersion*,
                             const SourceContext&) const {
    return "";
  }
  /// Whether a pack that resumes keeps its first survey, which then tells of no input.
  virtual bool keeps_survey() const { return false; }

  // Rows that stand for files.

  /// The column in which its sources give a file's path within its folder.
  virtual std::string name_column() const { return "file_name"; }
  /// The file, or a file within the folder, that such a path stands for.
  virtual std::string file_of(std::string_view path) const { return std::string(path); }
  /// Sets the key of a row that one of its sources gave. Throws for a file that cannot be packed.
  virtual void identify_file(const Rows&, int64_t, const InputFile&, const Settings&,
                             FileIdentity&) const {}
  /// Whether the recipe rejects the file at this path for a fault that identify_file does not seek.
  virtual bool rejects_file(const std::string&, const Settings&) const { return false; }
  /// The columns of a dataset that identify_row reads. The key cannot do without the first.
  virtual std::vector<std::string> identity_columns(const Settings&) const { return {}; }
  virtual void identify_row(const arrow::RecordBatch&, int64_t, FileIdentity&) const {}
  /// The keys of the file at a path, or of the objects in it.
  virtual std::vector<Digest> keys_at(const std::string& path, const SourceContext& context) const;
  /// Throws InputChanged if a file that a packed list names is no longer as it was packed.
  virtual void check_listed(std::span<const InputFile>, std::span<const InputEntry>,
                            const KeptVersion&, const SourceContext&) const {}

  // Writing.

  virtual std::unique_ptr<Recipe> recipe(const RecipeContext& context) const;
  /// Its step of a commit, which may change the new blobs and the manifest. If it returns a
  /// function, all staged shards are rewritten through that.
  virtual CompleteRows settle(const Staged&, std::vector<BlobEntry>&, Manifest&) const {
    return {};
  }
};

/// By the manifest's name for it. Throws UsageError.
const Kind& kind_named(std::string_view name);

/// Of a row that a kind's own source gave. It has no key if its file cannot be packed.
FileIdentity identity_of_file(const Rows& rows, int64_t row, const InputFile& input,
                              const Settings& settings);

/// A row's text or path in the column of that name, or nothing.
std::string text_in(const arrow::RecordBatch& batch, const std::string& column, int64_t row);

}  // namespace shardsmith
