// The views that rename, remove and compute columns.

#include <arrow/table.h>

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/conform.h"
#include "columns/features.h"
#include "columns/gather.h"
#include "columns/type_names.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

void require_distinct(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second)
      fail<UsageError>("two columns would be called '{}'", printable(name));
  }
}

class ComputedStore : public ForwardingStore {
 public:
  ComputedStore(const Dataset& rows, BatchFunction function, const std::vector<std::string>& names)
      : ForwardingStore(rows.store()),
        function_(std::move(function)),
        input_schema_(rows.select_columns(names).schema()),
        inputs_(match_fields(rows.schema()->fields(), input_schema_->fields())) {
    stack_on(source(), 16);
    require_distinct(names);
    constexpr int64_t kProbes = 32;
    const int64_t count = std::min(rows.size(), kProbes);
    std::vector<int64_t> probes(count);
    for (int64_t i = 1; i < count; ++i) probes[i] = (rows.size() - 1) / (count - 1) * i;
    const SchemaPtr made =
        call_on_rows(function_, rows.select_columns(names).take(probes))->schema();
    require_distinct(made->field_names());

    arrow::FieldVector fields = rows.schema()->fields();
    is_computed_.resize(fields.size());
    std::vector<std::string> retyped;
    for (const FieldPtr& field : made->fields()) {
      const int own = rows.schema()->GetFieldIndex(field->name());
      const bool is_alike = own >= 0 && fields[own]->type()->Equals(field->type());
      if (!is_alike) retyped.push_back(field->name());
      if (own < 0) {
        fields.push_back(field->WithNullable(true));
        is_computed_.push_back(true);
        continue;
      }
      // A label's names, and the tokenizer of ids, hold while the type does.
      fields[own] = (is_alike ? fields[own] : field)->WithNullable(true);
      is_computed_[own] = true;
    }
    schema_ = with_features_from(arrow::schema(std::move(fields), rows.schema()->metadata()), *made,
                                 retyped);
  }

  const SchemaPtr& schema() const override { return schema_; }
  bool has_mixture() const override { return source().has_mixture(); }
  bool has_phases() const override { return source().has_phases(); }
  // The values may be random, so they are left out.
  std::string fingerprint() const override {
    return checksum(source().fingerprint() + schema_->ToString());
  }

  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    return source().decoded_bytes(ranges, needed_for(columns), limit);
  }

  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    source().trace(ranges, stored_among(columns), visit);
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    const std::vector<int> needed = needed_for(columns);
    const std::vector<Chunks> stored = source().read(ranges, needed, context);
    const auto stored_column = [&](int column) {
      return stored[std::ranges::find(needed, column) - needed.begin()];
    };
    int64_t rows = 0;
    for (const auto [begin, end] : ranges) rows += end - begin;
    std::shared_ptr<arrow::Table> made;
    std::vector<Chunks> result;
    for (const int column : columns) {
      if (!is_computed_[column]) {
        result.push_back(stored_column(column));
        continue;
      }
      if (!made && rows > 0) {
        std::vector<Chunks> given(inputs_.size());
        std::ranges::transform(inputs_, given.begin(), stored_column);
        made = call_on_rows(function_, to_table(input_schema_, given, rows));
      }
      result.push_back(column_of(made.get(), *schema_->field(column)));
    }
    return result;
  }

 private:
  static Chunks column_of(const arrow::Table* made, const arrow::Field& field) {
    if (made == nullptr) return gather_chunks(field.type(), {});
    const auto column = made->GetColumnByName(field.name());
    if (!column) fail<DataError>("the function gave no '{}' this time", printable(field.name()));
    Chunks chunks;
    try {
      for (const auto& chunk : column->chunks()) {
        const DataPtr values = conform(chunk->data(), field.type());
        // Readers of stores count on arrays that hold nothing but their rows.
        const Run run{values.get(), 0, values->length};
        std::ranges::copy(gather_chunks(field.type(), {&run, 1}), std::back_inserter(chunks));
      }
    } catch (const DataError& error) {
      fail<DataError>(
          "the function gave '{}' as {} at first, and now as {}: {}. Have it return an Arrow array "
          "of a type that holds all its values.",
          printable(field.name()), type_name(*field.type()), type_name(*column->type()),
          error.what());
    }
    return chunks;
  }

  std::vector<int> stored_among(std::span<const int> columns) const {
    std::vector<int> stored(columns.begin(), columns.end());
    std::erase_if(stored, [&](int column) { return is_computed_[column]; });
    return stored;
  }

  std::vector<int> needed_for(std::span<const int> columns) const {
    std::vector<int> needed = stored_among(columns);
    if (needed.size() < columns.size()) needed.insert(needed.end(), inputs_.begin(), inputs_.end());
    std::ranges::sort(needed);
    needed.erase(std::ranges::unique(needed).begin(), needed.end());
    return needed;
  }

  BatchFunction function_;
  SchemaPtr input_schema_;
  std::vector<int> inputs_;
  SchemaPtr schema_;
  std::vector<bool> is_computed_;
};

}  // namespace

std::shared_ptr<arrow::Table> call_on_rows(const BatchFunction& function,
                                           const std::shared_ptr<arrow::Table>& rows) {
  std::shared_ptr<arrow::Table> made = function(rows);
  if (made->num_columns() > 0 && made->num_rows() != rows->num_rows()) {
    fail<UsageError>("the function gave {} for {}. It must give one for each.",
                     format_count(made->num_rows(), "row"), format_count(rows->num_rows()));
  }
  return made;
}

std::vector<std::string> Dataset::column_names() const { return schema_->field_names(); }

Dataset Dataset::remove_columns(const std::vector<std::string>& names) const {
  select_columns(names);  // Throws for an unknown one.
  std::vector<std::string> kept;
  for (const std::string& name : column_names()) {
    if (std::ranges::count(names, name) + std::ranges::count(kept, name) == 0) kept.push_back(name);
  }
  return select_columns(kept);
}

Dataset Dataset::rename_columns(const std::map<std::string, std::string>& names) const {
  std::vector<std::string> all = column_names();
  for (const auto& [from, to] : names) select_columns({from});
  for (std::string& name : all) name = names.contains(name) ? names.at(name) : name;
  require_distinct(all);
  return Dataset(renamed_store({store_, columns_, with_column_names(schema_, all)}));
}

Dataset Dataset::map(const BatchFunction& function, const std::vector<std::string>& columns) const {
  return Dataset(std::make_shared<ComputedStore>(*this, function, columns));
}

}  // namespace shardsmith
