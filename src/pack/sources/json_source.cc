#include <utility>

#include "base/text.h"
#include "columns/byte_sink.h"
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

  Rows decode(const std::string& input, const SourceContext& context) const {
    const Settings& settings = context.settings;
    // A declared column is parsed from its text, which loses nothing on the way.
    JsonColumns columns([&](std::string_view name) {
      const TypePtr declared = settings.declared_type(name);
      return declared && !is_list(*declared);
    });
    const bool has_documents = settings.kind->has_documents();
    JsonTokenizer tokenizer;
    Rows rows;
    size_t begin = 0;
    for (const auto [end, line] : places) {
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
    const BatchPtr batch = columns.finish();
    rows.batch = unwrap(batch->RenameColumns(
        context.spellings.of(batch->schema()->field_names(), input, *context.warnings)));
    return rows;
  }
};

class JsonSource : public Source {
 public:
  JsonSource(io::Reader text, const InputFile& input, const SourceContext& context)
      : input_(input), context_(context), scanner_(std::move(text)) {}

  Chunk read(int64_t max_records, Hasher& digest) override {
    const auto records = std::make_shared<JsonRecords>();
    ByteSink& text = records->text;
    text.reserve(last_bytes_ + (last_bytes_ / 8));
    while (std::ssize(records->places) < max_records && text.size() < kJsonChunkBytes) {
      const auto record = scanner_.next();
      if (!record) break;
      digest.add_item(record->text);
      text.append(record->text);
      records->places.push_back({text.view().size(), record->line});
    }
    last_bytes_ = std::min(text.size(), kJsonChunkBytes);
    return {std::ssize(records->places), text.size(),
            [records, &input = input_, &context = context_] {
              return records->decode(input.name, context);
            }};
  }

  double fraction() const override { return fraction_of(input_, scanner_.file_position()); }

 private:
  const InputFile& input_;
  const SourceContext& context_;
  JsonScanner scanner_;
  int64_t last_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Source> json_source(io::Reader text, const InputFile& input,
                                    const SourceContext& context) {
  return std::make_unique<JsonSource>(std::move(text), input, context);
}

}  // namespace shardsmith
