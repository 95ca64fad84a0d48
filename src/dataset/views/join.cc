#include <arrow/type.h>

#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/conform.h"
#include "columns/features.h"
#include "columns/gather.h"
#include "dataset/staged_column.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

class JoinedStore : public RowStore {
 public:
  /// `partners` has the right's row for each of the left's, or -1.
  JoinedStore(StorePtr left, StorePtr right, std::vector<int64_t> partners,
              const JoinOptions& options)
      : left_(std::move(left)),
        right_(std::move(right)),
        partners_(std::move(partners)),
        keeps_own_(options.missing == "keep") {
    stack_on(*left_, 4);
    stack_on(*right_, 4);
    arrow::FieldVector fields = left_->schema()->fields();
    for (int i = 0; i < std::ssize(fields); ++i) sources_.push_back({i, -1});
    std::vector<std::string> taken;
    for (int i = 0; i < right_->schema()->num_fields(); ++i) {
      FieldPtr field = right_->schema()->field(i);
      if (std::ranges::count(options.on, field->name()) > 0) continue;
      if (options.missing == "null" || keeps_own_) field = field->WithNullable(true);
      const int own = left_->schema()->GetFieldIndex(field->name());
      if (own < 0 || !keeps_own_) taken.push_back(field->name());
      if (own < 0) {
        fields.push_back(field);
        sources_.push_back({-1, i});
        continue;
      }
      fields[own] = keeps_own_ ? unify(arrow::schema({fields[own]}), arrow::schema({field}),
                                       "the other dataset")
                                     ->field(0)
                               : field;
      sources_[own] = {keeps_own_ ? own : -1, i};
    }
    schema_ = arrow::schema(std::move(fields), left_->schema()->metadata());
    // In a key, or a column with values of both, a label's number must mean the same on each side.
    schema_ = with_features_from(schema_, *right_->schema(), taken);
    schema_ = with_merged_features(schema_, *schema_, *right_->schema());
  }

  const SchemaPtr& schema() const override { return schema_; }
  int64_t size() const override { return left_->size(); }
  void add_origins(Origins& origins) const override { left_->add_origins(origins); }
  bool has_mixture() const override { return left_->has_mixture(); }
  bool has_phases() const override { return left_->has_phases(); }

  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    const std::vector<int> rights = columns_of(&Source::right, columns);
    std::vector<RowRange> partners;
    for (const auto [begin, end] : ranges) {
      for (int64_t row = begin; row < end && !rights.empty(); ++row) {
        if (partners_[row] >= 0) append_row(partners, partners_[row]);
      }
    }
    return left_->decoded_bytes(ranges, columns_of(&Source::left, columns), limit) +
           right_->decoded_bytes(partners, rights, limit);
  }

  // Rows are followed into the left, with the columns that are its alone.
  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    std::vector<int> own(columns.begin(), columns.end());
    std::erase_if(own, [&](int column) { return sources_[column].right >= 0; });
    left_->trace(ranges, columns_of(&Source::left, own), visit);
  }

  std::string place_of(int64_t row) const override {
    if (partners_[row] < 0) return left_->place_of(row);
    return left_->place_of(row) + ", joined with " + right_->place_of(partners_[row]);
  }

  std::string fingerprint() const override {
    return checksum(fmt::format("join {} {} {} {}", left_->fingerprint(), right_->fingerprint(),
                                checksum(bytes_of(std::span(partners_))), keeps_own_));
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    const std::vector<int> lefts = columns_of(&Source::left, columns);
    const std::vector<int> rights = columns_of(&Source::right, columns);
    std::vector<RowRange> partners;
    std::vector<bool> is_matched;
    for (const auto [begin, end] : ranges) {
      for (int64_t row = begin; row < end && !rights.empty(); ++row) {
        heartbeat_at(is_matched.size());
        is_matched.push_back(partners_[row] >= 0);
        if (is_matched.back()) append_row(partners, partners_[row]);
      }
    }
    std::vector<Chunks> own =
        lefts.empty() ? std::vector<Chunks>() : left_->read(ranges, lefts, context);
    std::vector<Chunks> other =
        rights.empty() ? std::vector<Chunks>() : right_->read(partners, rights, context);

    std::vector<Chunks> result;
    result.reserve(columns.size());
    auto next_own = own.begin();
    auto next_other = other.begin();
    for (const int column : columns) {
      Chunks left = sources_[column].left >= 0 ? std::move(*next_own++) : Chunks();
      result.push_back(sources_[column].right < 0
                           ? std::move(left)
                           : merge(schema_->field(column)->type(), std::move(left),
                                   std::move(*next_other++), is_matched));
    }
    return result;
  }

 private:
  struct Source {
    int left;
    int right;
  };

  // The columns of one side that `columns` draw on.
  std::vector<int> columns_of(int Source::* side, std::span<const int> columns) const {
    std::vector<int> found;
    for (const int column : columns) {
      if (sources_[column].*side >= 0) found.push_back(sources_[column].*side);
    }
    return found;
  }

  // The other's values where a row has a partner, and otherwise its own, or null.
  static Chunks merge(const TypePtr& type, Chunks own, Chunks other,
                      const std::vector<bool>& is_matched) {
    for (DataPtr& chunk : other) chunk = conform(chunk, type);
    if (std::ranges::find(is_matched, false) == is_matched.end()) return other;
    for (DataPtr& chunk : own) chunk = conform(chunk, type);
    StagedColumn mine;
    own.empty() ? mine.add_nulls(std::ssize(is_matched)) : mine.add(own);
    StagedColumn theirs;
    theirs.add(other);
    std::vector<Run> runs;
    for (int64_t row = 0, matches = 0; row < std::ssize(is_matched); ++row) {
      is_matched[row] ? theirs.locate(matches++, 1, runs) : mine.locate(row, 1, runs);
    }
    return gather_chunks(type, runs);
  }

  StorePtr left_;
  StorePtr right_;
  std::vector<int64_t> partners_;
  bool keeps_own_;
  SchemaPtr schema_;
  std::vector<Source> sources_;
};

Dataset join_as(const Dataset& left, const Dataset& right, const JoinOptions& options) {
  if (options.missing != "error") throw UsageError("give how or missing, not both");
  if (is_one_of(options.how, {"left", "inner"})) {
    return left.join(right,
                     {options.on, options.how == "left" ? "null" : "drop", options.repeated});
  }
  const std::vector<int64_t> partners = find_partners(
      left.select_columns(options.on), right.select_columns(options.on), {{}, "null", "first"});
  RowSet kept;
  for (int64_t row = 0; row < left.size(); ++row) {
    if ((partners[row] >= 0) == (options.how == "semi")) kept.add(row);
  }
  return Dataset(subset_store(left.store(), std::move(kept)));
}

}  // namespace

Dataset Dataset::join(const Dataset& other, const JoinOptions& options) const {
  if (!is_one_of(options.missing, {"error", "null", "keep", "drop"})) {
    fail<UsageError>("missing is 'error', 'null', 'keep' or 'drop', not '{}'",
                     printable(options.missing));
  }
  if (!is_one_of(options.repeated, {"error", "first", "last"})) {
    fail<UsageError>("repeated is 'error', 'first' or 'last', not '{}'",
                     printable(options.repeated));
  }
  if (!is_one_of(options.how, {"", "left", "inner", "semi", "anti"})) {
    fail<UsageError>("how is 'left', 'inner', 'semi' or 'anti', not '{}'", printable(options.how));
  }
  if (!options.how.empty()) return join_as(*this, other, options);
  std::vector<int64_t> partners =
      find_partners(select_columns(options.on), other.select_columns(options.on), options);
  RowSet matched;
  for (int64_t row = 0; options.missing == "drop" && row < size(); ++row) {
    if (partners[row] >= 0) matched.add(row);
  }
  StorePtr joined =
      std::make_shared<JoinedStore>(store(), other.store(), std::move(partners), options);
  return Dataset(options.missing == "drop" ? subset_store(std::move(joined), std::move(matched))
                                           : joined);
}

}  // namespace shardsmith
