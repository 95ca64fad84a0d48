#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "columns/builders.h"
#include "formats/csv/csv_scanner.h"
#include "formats/image/image.h"
#include "pack/asked_columns.h"
#include "pack/column_names.h"
#include "pack/kind.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

bool has_a_use(std::string_view column, const Settings& settings) {
  return settings.kind->use_of(column, settings) != Kind::Use::kOther ||
         is_asked_for(column, settings.options.file_column);
}

CsvHints hints_for(const InputFile& input, const Settings& settings) {
  return {
      .delimiter = settings.delimiter.empty() ? std::nullopt : std::optional(settings.delimiter[0]),
      .likely_delimiter =
          is_one_of(format_extension(input.input.path), {"tsv", "tab"}) ? '\t' : ',',
      .is_usual_name =
          [&settings](std::string_view name) {
            const std::string key = name_key(name);
            return key == "id" || (is_text_name(name) && name.find(' ') == name.rfind(' ')) ||
                   has_a_use(name, settings);
          },
      .is_path =
          [](std::string_view line) {
            return is_image_extension(extension_of(line)) || is_array_extension(extension_of(line));
          }};
}

struct Column {
  std::string name;
  /// A column without a name is left out wherever it is empty.
  bool unnamed;
  /// Whether an empty cell is an empty string, rather than a null.
  bool keeps_empty;
  CsvTypeGuess guess;
};

std::vector<Column> columns_of(const CsvScanner& scanner, const InputFile& input,
                               const SourceContext& context, Warnings& warnings) {
  const std::vector<std::string> names =
      context.spellings.of(scanner.names(), input.name, warnings);
  std::vector<Column> columns;
  for (const std::string& written : names) {
    std::string name = written.empty() ? fmt::format("column_{}", columns.size() + 1) : written;
    while (written.empty() && std::ranges::count(names, name) > 0) name += '_';
    const TypePtr declared = context.settings.declared_type(name);
    const auto surveyed = context.csv_types.find(name);
    Column column{name, written.empty(),
                  !written.empty() && (!declared || arrow::is_base_binary_like(declared->id())),
                  surveyed == context.csv_types.end() ? CsvTypeGuess() : surveyed->second};
    if (declared || is_text_name(name) || name_key(name).empty() ||
        has_a_use(name, context.settings)) {
      column.guess.add(CsvType::kText);
    }
    columns.push_back(std::move(column));
  }
  return columns;
}

struct Records {
  std::string input;
  std::shared_ptr<const std::vector<Column>> columns;
  /// Only a pipe's types are not known to hold for all of its rows.
  bool types_are_sure;
  Cells cells;
  Rows rows;

  std::string_view cell(size_t row, size_t column) const {
    return cells[(row * columns->size()) + column];
  }

  template <typename Builder, typename Parse>
  Builder fill(size_t column, bool keeps_empty, Parse parse) const {
    Builder builder;
    for (size_t row = 0; row < rows.lines.size(); ++row) {
      const std::string_view text = cell(row, column);
      if (text.empty() && !keeps_empty) {
        builder.append_null();
      } else {
        builder.append(parse(text, row));
      }
    }
    return builder;
  }

  [[noreturn]] void misfit(size_t row, size_t column) const {
    const std::string& name = (*columns)[column].name;
    fail<DataError>(
        "{}:{}: column '{}' has '{}', which does not fit the type of its earlier rows. {}", input,
        rows.lines[row], printable(name), printable(cell(row, column), 60),
        column_type_advice(name));
  }

  CsvType type_of(size_t column) const {
    CsvTypeGuess guess = (*columns)[column].guess;
    if (guess.type() == CsvType::kEmpty || guess.type() == CsvType::kText) return CsvType::kText;
    for (size_t row = 0; !types_are_sure && row < rows.lines.size(); ++row) {
      guess.add(cell(row, column));
      if (guess.type() == CsvType::kText) misfit(row, column);
    }
    return guess.type();
  }

  template <typename Number>
  DataPtr numbers(size_t column, const TypePtr& type) const {
    return fill<ValueColumn<Number>>(column, false,
                                     [&](std::string_view text, size_t row) {
                                       const auto number = parse_number<Number>(text);
                                       if (!number) misfit(row, column);
                                       return *number;
                                     })
        .finish(type);
  }

  DataPtr decode_column(size_t column) const {
    switch (type_of(column)) {
      case CsvType::kInteger:
        return numbers<int64_t>(column, arrow::int64());
      case CsvType::kFloat:
        return numbers<double>(column, arrow::float64());
      case CsvType::kBoolean:
        return fill<BoolColumn>(column, false,
                                [](std::string_view text, size_t) { return text.size() == 4; })
            .finish();
      default:
        return fill<BytesColumn>(column, (*columns)[column].keeps_empty,
                                 [](std::string_view text, size_t) { return text; })
            .finish();
    }
  }

  Rows decode() {
    Columns decoded;
    for (size_t i = 0; i < columns->size(); ++i) {
      const DataPtr array = decode_column(i);
      if ((*columns)[i].unnamed && array->GetNullCount() == array->length) continue;
      decoded.add((*columns)[i].name, array);
    }
    rows.batch = decoded.finish(std::ssize(rows.lines));
    return std::move(rows);
  }
};

class CsvSource : public Source {
 public:
  CsvSource(io::Reader text, const InputFile& input, const SourceContext& context)
      : input_(input),
        scanner_(std::move(text), hints_for(input, context.settings), *context.warnings) {
    std::vector<Column> columns = columns_of(scanner_, input, context, *context.warnings);
    const Cells sample = input.is_one_pass() ? scanner_.look_ahead(1 << 20) : Cells();
    for (size_t i = 0; i < sample.size(); ++i) columns[i % columns.size()].guess.add(sample[i]);
    for (const Column& column : columns) {
      seeds_.push_back(hash64(column.unnamed ? column.name : scanner_.names()[seeds_.size()]));
    }
    columns_ = std::make_shared<const std::vector<Column>>(std::move(columns));
  }

  Chunk read(int64_t max_records, Hasher& digest) override {
    const auto records =
        std::make_shared<Records>(Records{input_.name, columns_, !input_.is_one_pass()});
    Cells& cells = records->cells;
    Chunk chunk{.decode = [records] { return records->decode(); }};
    for (; chunk.records < max_records && chunk.bytes < kChunkBytes; ++chunk.records) {
      const size_t first = cells.size();
      std::optional<CsvScanner::Row> row = scanner_.next(cells);
      if (!row) break;
      // The values count, not their quoting, so a list may be saved again by another program.
      uint64_t hash = hash64(row->text);
      for (size_t i = first; i < cells.size(); ++i) {
        hash += cells[i].empty() ? 0 : hash64(cells[i], seeds_[i - first]);
      }
      digest.add_number(static_cast<int64_t>(hash));
      chunk.bytes += std::ssize(cells.text(first, cells.size())) + std::ssize(row->text) +
                     (8 * std::ssize(seeds_));
      if (row->problem.empty()) {
        records->rows.lines.push_back(row->line);
      } else {
        records->rows.rejects.push_back(
            {row->line, "malformed", std::move(row->problem), "", std::move(row->text)});
      }
    }
    return chunk;
  }

  double fraction() const override { return fraction_of(input_, scanner_.file_position()); }

 private:
  const InputFile& input_;
  CsvScanner scanner_;
  std::shared_ptr<const std::vector<Column>> columns_;
  std::vector<uint64_t> seeds_;
};

}  // namespace

std::unique_ptr<Source> csv_source(io::Reader text, const InputFile& input,
                                   const SourceContext& context) {
  return std::make_unique<CsvSource>(std::move(text), input, context);
}

void survey_csv(io::Reader text, const InputFile& input, SourceContext& context) {
  Warnings said_later;
  CsvScanner scanner(std::move(text), hints_for(input, context.settings), said_later);
  std::vector<Column> columns = columns_of(scanner, input, context, said_later);
  const auto is_settled = [](const Column& column) {
    return column.guess.type() == CsvType::kText;
  };
  for (Cells cells; !std::ranges::all_of(columns, is_settled); cells.truncate(0)) {
    const std::optional<CsvScanner::Row> row = scanner.next(cells);
    if (!row) break;
    for (size_t i = 0; i < cells.size(); ++i) {
      const CsvType before = columns[i].guess.type();
      columns[i].guess.add(cells[i]);
      if (before == CsvType::kEmpty || before == CsvType::kText || !is_settled(columns[i])) {
        continue;
      }
      context.warnings->add(fmt::format(
          "{}:{}: column '{}' is kept as text because of '{}'. --column-type can make it numbers.",
          input.name, row->line, printable(columns[i].name), printable(cells[i], 60)));
    }
  }
  for (const Column& column : columns) {
    context.csv_types[column.name] = column.guess;
    context.spellings.add({column.name});
  }
}

}  // namespace shardsmith
