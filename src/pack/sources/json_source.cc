#include <mutex>
#include <utility>

#include "base/text.h"
#include "columns/byte_sink.h"
#include "columns/conform.h"
#include "formats/json/json_columns.h"
#include "formats/json/json_scanner.h"
#include "pack/kind.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

// Small enough to be parsed from the processor's cache.
constexpr int64_t kJsonChunkBytes = kChunkBytes / 8;

// One text of another type is a reject, rather than a conflict that stops the pack.
void check_text(std::span<const JsonToken> object, const Settings& settings) {
  using Kind = JsonToken::Kind;
  int depth = 0;
  for (size_t i = 0; i < object.size(); ++i) {
    const auto [kind, text] = object[i];
    depth += int{kind == Kind::kArray || kind == Kind::kObject} - int{kind == Kind::kEnd};
    if (depth != 1 || kind != Kind::kKey) continue;
    const Kind value = object[i + 1].kind;
    if (value != Kind::kString && value != Kind::kNull &&
        settings.kind->use_of(text, settings) == shardsmith::Kind::Use::kDocument &&
        !settings.declared_type(text)) {
      fail<BadJson>("its '{}' is not a string", printable(text));
    }
  }
}

struct JsonRecords {
  struct Place {
    size_t end;
    int64_t line;
  };
  ByteSink text;
  std::vector<Place> places;
  std::mutex mutex;
  SchemaPtr schema;

  // A part gets the schema of all the records, so that the shards do not depend on where it is cut.
  Rows decode_part(size_t first, size_t count, const std::string& input,
                   const SourceContext& context) {
    const bool is_part = count < places.size();
    if (const std::scoped_lock lock(mutex); is_part && !schema)
      schema = decode(0, places.size(), input, context, true).batch->schema();
    Rows rows = decode(first, count, input, context);
    const BatchPtr batch = is_part ? conform(rows.batch, schema) : rows.batch;
    rows.batch = unwrap(batch->RenameColumns(
        context.spellings.of(batch->schema()->field_names(), input, *context.warnings)));
    return rows;
  }

  Rows decode(size_t first, size_t count, const std::string& input, const SourceContext& context,
              bool types_only = false) const {
    const Settings& settings = context.settings;
    // A declared column is parsed from its text, which loses nothing on the way.
    JsonColumns columns(
        [&](std::string_view name) {
          const TypePtr declared = settings.declared_type(name);
          return declared ? !is_list(*declared)
                          : settings.kind->use_of(name, settings) == Kind::Use::kJson;
        },
        types_only);
    const bool has_documents = settings.kind->has_documents();
    JsonTokenizer tokenizer;
    Rows rows;
    size_t begin = first == 0 ? 0 : places[first - 1].end;
    for (const auto [end, line] : std::span(places).subspan(first, count)) {
      const std::string_view record = text.view().substr(begin, end - begin);
      begin = end;
      try {
        const std::span<const JsonToken> object = tokenizer.tokenize(record);
        if (has_documents) check_text(object, settings);
        columns.append(object);
        rows.lines.push_back(line);
      } catch (const BadJson& error) {
        rows.rejects.push_back({line, "malformed", error.what(), "", std::string(record)});
      } catch (const JsonConflict& conflict) {
        fail<DataError>("{}:{}: column '{}': {}. {}", input, line, printable(conflict.column),
                        conflict.what(), column_type_advice(conflict.column));
      }
    }
    rows.batch = columns.finish();
    return rows;
  }
};

class JsonSource : public Source {
 public:
  JsonSource(io::Reader text, const InputFile& input, const SourceContext& context)
      : input_(input), context_(context), scanner_(std::move(text)) {}

  Chunk read(int64_t max_records, Hasher& digest) override {
    if (!records_) scan(max_records, digest);
    const size_t first = given_;
    const size_t count = std::min(records_->places.size() - first, part_records_);
    given_ += count;
    // The last part counts all the bytes, so that a task ends only where a scan does.
    const bool is_last = given_ == records_->places.size();
    const auto records = is_last ? std::move(records_) : records_;
    return {static_cast<int64_t>(count), is_last ? records->text.size() : 0,
            [records, first, count, &input = input_, &context = context_] {
              return records->decode_part(first, count, input.name, context);
            }};
  }

  double fraction() const override { return fraction_of(input_, scanner_.file_position()); }

 private:
  void scan(int64_t max_records, Hasher& digest) {
    records_ = std::make_shared<JsonRecords>();
    ByteSink& text = records_->text;
    text.reserve(last_bytes_ + (last_bytes_ / 8));
    while (std::ssize(records_->places) < max_records && text.size() < kJsonChunkBytes) {
      const auto record = scanner_.next();
      if (!record) break;
      digest.add_item(record->text);
      text.append(record->text);
      records_->places.push_back({text.view().size(), record->line});
    }
    last_bytes_ = std::min(text.size(), kJsonChunkBytes);
    // Every row takes 8 bytes for each key that any row has. The guess for records that all have
    // the same keys stays under this bound, so only sparse ones are decoded in parts.
    const int64_t row_bytes = 8 * guess_key_count(text.view());
    const bool is_sparse = row_bytes * std::ssize(records_->places) > 8 * kChunkBytes;
    part_records_ = is_sparse ? 2 * kChunkBytes / row_bytes : SIZE_MAX;
    given_ = 0;
  }

  const InputFile& input_;
  const SourceContext& context_;
  JsonScanner scanner_;
  int64_t last_bytes_ = 0;
  /// Records that have been scanned, and how many of them have been given out.
  std::shared_ptr<JsonRecords> records_;
  size_t given_ = 0;
  size_t part_records_ = 0;
};

}  // namespace

std::unique_ptr<Source> json_source(io::Reader text, const InputFile& input,
                                    const SourceContext& context) {
  return std::make_unique<JsonSource>(std::move(text), input, context);
}

}  // namespace shardsmith
