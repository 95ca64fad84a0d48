#include "base/text.h"
#include "pack/kinds/text/chats.h"
#include "pack/kinds/text/recipe.h"
#include "pack/sources/sources.h"
#include "tokenizer/engine.h"

namespace shardsmith {
namespace {

const Tokenizer& tokenizer_in(const PackOptions& options) {
  if (!options.tokenizer) throw UsageError("packing text needs a tokenizer");
  return *options.tokenizer;
}

bool is_text_column(std::string_view name, const Settings& settings) {
  return find_name(text_columns_of(settings.options), name).has_value();
}

// Plain text files hold neither pairs nor chats.
bool reads_documents(const PackOptions& options) {
  return options.text_columns.size() < 2 && !options.messages_column;
}

void check_text_columns(const PackOptions& options) {
  const std::vector<std::string>& names = options.text_columns;
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (find_name({names.begin(), name}, *name))
      fail<UsageError>("--text-column names '{}' twice", printable(*name));
  }
  if (names.size() > 1 && options.lines)
    throw UsageError("--lines gives one column of text, but --text-column names several");
  if (!options.messages_column) return;
  if (!names.empty() || options.lines)
    throw UsageError("--messages-column excludes --text-column and --lines");
  if (options.bos || options.eos)
    throw UsageError("--bos and --eos are not for chats, whose template adds such tokens");
}

// A single column may have another name in each input, but several give their names to the tokens.
void check_same_pairs(const KeptVersion& kept, const PackOptions& options) {
  const std::vector<std::string> earlier = recorded_options(kept.manifest.options).text_columns;
  if (std::max(earlier.size(), options.text_columns.size()) < 2 || earlier == options.text_columns)
    return;
  fail<ConflictError>(
      "{} was packed with another --text-column, which --append cannot change. Pass --overwrite to "
      "replace the dataset.",
      kept.folder.name());
}

// Whether the first line is the header of a table that has the column of text.
bool names_text_column(std::string_view head, const Settings& settings) {
  std::string line(head.substr(0, head.find_first_of("\r\n")));
  std::erase(line, '"');
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = line.find_first_of(",;|\t", start);
    if (is_text_column(line.substr(start, end - start), settings)) return true;
  }
  return false;
}

// For a file whose name does not say that it is plain text.
bool reads_as_table(std::string_view head, const InputFile& input, const Settings& settings) {
  if (starts_binary(head) ||
      is_one_of(format_extension(input.input.path), {"json", "jsonl", "ndjson", "csv", "tsv"})) {
    return true;
  }
  return !settings.options.lines &&
         (starts_json(head) || !settings.delimiter.empty() ||
          !settings.options.text_columns.empty() || names_text_column(head, settings));
}

class TextKind : public Kind {
 public:
  TextKind()
      : Kind({"text", "Pack text with its tokens and other columns",
              "corpus.jsonl.gz -o dataset --tokenizer tokenizer.json --eos"}) {}

  PackOptions defaults() const override {
    PackOptions options = Kind::defaults();
    std::tie(options.format, options.validation, options.test) = std::tuple("parquet", 0.01, 0.001);
    return options;
  }
  void complete(PackOptions& options) const override {
    tokenizer_in(options).engine().check({options.bos, options.eos});
    check_text_columns(options);
    if (options.messages_column) find_chat_template(options);
  }
  void warn_of_unused(const PackOptions& given, std::span<const InputFile> inputs,
                      const SourceContext& context) const override {
    Kind::warn_of_unused(given, inputs, context);
    const PackOptions& options = context.settings.options;
    const auto origin = tokenizer_in(options).origin();
    // A chat template adds these tokens itself.
    if (!origin || options.messages_column) return;
    if (origin->options.bos_token && !options.bos)
      context.warnings->add("--bos-token is added to no document without --bos");
    if (origin->options.eos_token && !options.eos)
      context.warnings->add("--eos-token is added to no document without --eos");
  }

  // In place of how the tokenizer was made, the manifest has what it turned out to be.
  void record(const PackOption& option, const Json& value, const PackOptions& options,
              Json& recorded) const override {
    const TokenizerInfo& info = tokenizer_in(options).info();
    Json facts = {{"tokenizer", identity_of(info)},
                  {"bos_token", options.bos ? int64_t{info.bos_id.value_or(0)} : -1},
                  {"eos_token", options.eos ? int64_t{info.eos_id.value_or(0)} : -1},
                  {"parse_special", info.parse_special}};
    if (option.name == "chat_template")
      facts[option.name] = {{"sha256", to_hex(sha256(options.tokenizer_config))}};
    Kind::record(option, facts.value(option.name, value), options, recorded);
  }

  bool adds(const arrow::Schema& /*schema*/, std::string_view column,
            const Settings& settings) const override {
    return is_text_output(column, settings.options);
  }
  std::vector<std::string> usual_names(const Settings& settings) const override {
    std::vector<std::string> names = {"text", "domain_tag", "quality_tier", "lang", "split"};
    std::ranges::copy(text_columns_of(settings.options), std::back_inserter(names));
    names.emplace_back("id");
    return names;
  }
  Use use_of(std::string_view column, const Settings& settings) const override {
    if (!settings.options.messages_column)
      return is_text_column(column, settings) ? Use::kDocument : Use::kOther;
    const bool is_argument = std::ranges::count(kChatArguments, column) > 0;
    return is_argument || is_text_column(column, settings) ? Use::kJson : Use::kOther;
  }
  bool has_documents() const override { return true; }
  void check_declared(const std::string& column, const std::vector<std::string>& names,
                      const Settings& settings) const override {
    if (is_text_output(column, settings.options) && !find_name(names, "input_" + column)) {
      fail<DataError>("--column-type: no input has a column '{}'; the pack makes it, and its type",
                      printable(column));
    }
    if (!settings.options.drop_text || !is_text_column(column, settings)) {
      Kind::check_declared(column, names, settings);
    }
  }

  DiscoveryOptions discovery(const PackOptions& options) const override {
    DiscoveryOptions result = Kind::discovery(options);
    if (!reads_documents(options)) return result;
    result.wanted.insert(0, "plain text, ");
    result.choose = [tables = result.choose, lines = options.lines](const DataFolder& folder) {
      if (!folder.has(is_text_extension)) return tables(folder);
      if (lines) return first_of(folder, {is_text_extension});
      const auto choice = first_of(folder, {is_table_extension, is_tar_extension});
      return choice ? choice : FolderChoice{nullptr, named_with(is_text_extension)};
    };
    return result;
  }
  bool is_document(const InputFile& input) const override {
    return is_text_extension(format_extension(input.input.path));
  }
  bool is_own_file(const InputFile& input, const Settings& settings) const override {
    return !settings.options.lines && reads_documents(settings.options) && is_document(input);
  }
  std::unique_ptr<Source> open(const InputFile& input,
                               const SourceContext& context) const override {
    return input.form == InputFile::Form::kFolder ? text_folder_source(input, context)
                                                  : Kind::open(input, context);
  }
  std::unique_ptr<Source> open_text(io::Reader& text, const InputFile& input,
                                    const SourceContext& context) const override {
    const std::string_view head = text.peek(4096);
    if (!reads_documents(context.settings.options)) return nullptr;
    if (!is_document(input)) {
      if (reads_as_table(head, input, context.settings)) return nullptr;
    } else if (trim(head).starts_with("{\"") || names_text_column(head, context.settings)) {
      context.warnings->add(fmt::format(
          "{} looks like a table, but is read as plain text because of its name", input.name));
    }
    return text_file_source(std::move(text), input, context);
  }

  std::string survey(std::span<const InputFile> /*inputs*/, const KeptVersion* kept,
                     const SourceContext& context) const override {
    const PackOptions& options = context.settings.options;
    // Only now does an append have the column that its dataset recorded.
    if (options.chat_template && !options.messages_column)
      throw UsageError("--chat-template needs --messages-column");
    if (kept != nullptr) check_same_pairs(*kept, options);
    return options.messages_column ? survey_chats(options, *context.warnings) : "";
  }
  bool keeps_survey() const override { return true; }

  // Such a row's id is the hash of its text.
  void identify_file(const Rows& rows, int64_t row, const InputFile& /*input*/,
                     const Settings& settings, FileIdentity& identity) const override {
    identity.key = hash128(to_hex(sha256(text_in(*rows.batch, text_column_of(settings), row))));
  }
  std::vector<std::string> identity_columns(const Settings& /*settings*/) const override {
    return {"id"};
  }
  void identify_row(const arrow::RecordBatch& batch, int64_t row,
                    FileIdentity& identity) const override {
    identity.key = hash128(text_in(batch, "id", row));
  }

  std::unique_ptr<Recipe> recipe(const RecipeContext& context) const override {
    const Tokenizer& tokenizer = tokenizer_in(context.settings.options);
    return context.settings.options.messages_column
               ? chat_recipe(context, tokenizer)
               : std::make_unique<TextRecipe>(context, tokenizer);
  }
};

}  // namespace

const Kind& text_kind() {
  static const TextKind kind;
  return kind;
}

}  // namespace shardsmith
