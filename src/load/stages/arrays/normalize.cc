// Normalizes columns of numbers, and the tensors of earlier stages. The crop stage does so itself
// for arrays and windows, before it pads them.

#include <arrow/array/array_base.h>
#include <arrow/table.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "columns/blobs.h"
#include "columns/file_column.h"
#include "dataset/arrays/tensor_columns.h"
#include "formats/numpy/numbers.h"
#include "load/stages/arrays/array_columns.h"
#include "load/stages/arrays/normalizer.h"

namespace shardsmith {
namespace {

void require_numbers(const std::string& name, const arrow::DataType& type) {
  if (holds_numbers(type)) return;
  fail<UsageError>("normalize names '{}', which does not hold numbers", printable(name));
}

// Whether an earlier stage may put a tensor in this column's place.
bool may_become_tensor(const arrow::Field& field, const LoaderOptions& options) {
  return holds_arrays(field) || holds_windows(field) || reads_samples(options) ||
         (options.decode && holds_bytes(*field.type()));
}

class NormalizeStage : public Stage {
 public:
  NormalizeStage(const Dataset& rows, const LoaderOptions& options) : options_(options) {
    for (const ArrayColumn& column : ArrayColumn::find(rows, options)) done_.insert(column.name());
    std::vector<std::string> strangers;
    for (const auto& [name, stats] : options_.normalize) {
      normalizers_.try_emplace(&stats, name, stats);
      const FieldPtr field = rows.schema()->GetFieldByName(name);
      if (!field) strangers.push_back(name);
      if (field && !may_become_tensor(*field, options)) require_numbers(name, *field->type());
    }
    // Statistics are often of all the fields of samples, and a batch of some.
    if (strangers.empty() || reads_samples(options)) return;
    const std::string message =
        fmt::format("normalize names {}, which the dataset lacks.{}", quoted_list(strangers),
                    find_sample_column(*rows.schema()) < 0
                        ? did_you_mean(strangers[0], rows.column_names())
                        : " The fields of samples need steps, points, fields or graph.");
    if (strangers.size() == options.normalize.size()) throw UsageError(message);
    warnings_.add(message);
  }

  void apply(const Draw& draw, Batch& batch) const override {
    bool has_any = false;
    for (BatchTensor& tensor : batch.tensors) {
      const Normalizer* const normalizer = normalizer_of(tensor.name);
      has_any |= normalizer != nullptr;
      if (normalizer == nullptr) note_components(tensor.name);
      if (normalizer != nullptr && !done_.contains(tensor.name)) normalize(*normalizer, tensor);
    }
    for (int i = 0; i < batch.table->num_columns(); ++i) {
      const Normalizer* const normalizer = normalizer_of(batch.table->field(i)->name());
      if (normalizer == nullptr) continue;
      has_any = true;
      batch.tensors.push_back(normalized(*normalizer, *batch.table->column(i), draw));
      batch.table = unwrap(batch.table->RemoveColumn(i--));
    }
    if (!has_any && warnings_.messages().empty())
      throw UsageError("normalize names none of the batch's tensors or columns");
    std::ranges::copy(warnings_.messages(), std::back_inserter(batch.warnings));
  }

  void add_options(Hasher& hasher) const override {
    Stats sorted = options_.normalize;
    std::ranges::sort(sorted, {}, &Stats::value_type::first);
    for (const auto& [name, stats] : sorted) {
      hasher.add_item(fmt::format("normalize {} {}", stats.axis.value_or(0), name));
      hasher.add_item(bytes_of(std::span(stats.mean)));
      hasher.add_item(bytes_of(std::span(stats.deviation)));
    }
  }

 private:
  const Normalizer* normalizer_of(const std::string& name) const {
    const ColumnStats* const stats = stats_for(name, options_);
    return stats == nullptr ? nullptr : &normalizers_.at(stats);
  }

  void note(const std::string& name, const Dtype& dtype) const {
    if (auto warning = classes_warning(name, dtype)) warnings_.add(std::move(*warning));
  }

  void note_components(const std::string& name) const {
    if (stats_for(name + "X", options_) == nullptr) return;
    warnings_.add(
        fmt::format("'{0}' is not normalized, since the statistics are of its components, such as "
                    "'{0}X'. Name it in stats(), with axis=-1 for each component's own.",
                    printable(name)));
  }

  void normalize(const Normalizer& normalizer, BatchTensor& tensor) const {
    const Dtype dtype = parse_dtype(tensor.dtype);
    note(tensor.name, dtype);
    BatchTensor result =
        tensor.dtype == "<f4" ? tensor : make_tensor(tensor.name, "<f4", tensor.shape);
    normalizer.apply(dtype, tensor.bytes->data_as<char>(), tensor.shape,
                     result.bytes->mutable_data_as<float>());
    tensor = std::move(result);
  }

  BatchTensor normalized(const Normalizer& normalizer, const arrow::ChunkedArray& column,
                         const Draw& draw) const {
    const std::string& name = normalizer.name();
    require_numbers(name, *column.type());
    note(name, item_dtype(*column.type()).value_or(Dtype()));
    BatchTensor tensor{name};
    auto chunk = column.chunks().begin();
    int64_t row = 0;
    draw.for_each_row([&](size_t i) {
      for (; row == (*chunk)->length(); row = 0) ++chunk;
      const std::optional<DenseRow> dense = dense_row(*(*chunk)->data(), row++);
      if (!dense) fail<DataError>("its '{}' is null", printable(name));
      const Items items = items_of(dense->items);
      const auto room = room_in(tensor, i, draw.items.size(), "<f4", dense->shape);
      normalizer.apply(items.dtype, items.bytes->data_as<char>(), dense->shape,
                       reinterpret_cast<float*>(room.data()));
    });
    return tensor;
  }

  LoaderOptions options_;
  std::map<const ColumnStats*, Normalizer> normalizers_;
  std::set<std::string> done_;
  mutable Warnings warnings_;
};

}  // namespace

std::unique_ptr<Stage> normalize_stage(const Dataset& rows, const LoaderOptions& options) {
  return options.normalize.empty() ? nullptr : std::make_unique<NormalizeStage>(rows, options);
}

}  // namespace shardsmith
