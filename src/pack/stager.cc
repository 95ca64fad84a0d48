#include "pack/stager.h"

#include <cmath>
#include <span>
#include <utility>

#include "base/json_text.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "columns/cells.h"
#include "columns/conform.h"
#include "columns/type_names.h"
#include "columns/widen.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

// Whether the row has a value at the end of a path of fields; lists are looked into on the way.
bool has_value(const arrow::ArrayData& array, int64_t row, std::span<const std::string> path) {
  if (!is_valid(array, row)) return false;
  if (path.empty()) return true;
  if (is_list(*array.type)) {
    const Run elements = elements_at(array, row);
    for (int64_t i = 0; i < elements.length; ++i) {
      if (has_value(*elements.array, elements.start + i, path)) return true;
    }
  }
  for (int i = 0; array.type->id() == arrow::Type::STRUCT && i < array.type->num_fields(); ++i) {
    if (array.type->field(i)->name() == path[0]) {
      return has_value(*array.child_data[i], array.offset + row, path.subspan(1));
    }
  }
  return false;
}

// The first row that shows a column's type: one with a value that, among floats, has a fraction.
std::string place_of(const Rows& rows, const InputFile& input, std::span<const std::string> path) {
  const auto position = find_name(rows.batch->schema()->field_names(), path[0]);
  std::optional<int64_t> first;
  for (int64_t row = 0; position && row < rows.batch->num_rows(); ++row) {
    const arrow::ArrayData& column = *rows.batch->column_data()[*position];
    if (!has_value(column, row, path.subspan(1))) continue;
    const bool whole = column.type->id() == arrow::Type::DOUBLE &&
                       std::fmod(load<double>(*column.buffers[1], column.offset + row), 1) == 0;
    if (!first || !whole) first = row;
    if (!whole) break;
  }
  return fmt::format("{}:{}", input.name, rows.lines[first.value_or(0)]);
}

[[noreturn]] void fail_conflict(const TypeConflict& conflict, const std::string& place) {
  fail<DataError>("{}: column '{}' is {} here, and {} in earlier rows. {}", place,
                  printable(conflict.dotted_path()), printable(conflict.later),
                  printable(conflict.earlier),
                  conflict.remark.empty() ? column_type_advice(conflict.path[0]) : conflict.remark);
}

SchemaPtr widened(const SchemaPtr& earlier, const SchemaPtr& later) {
  return earlier ? widen(earlier, later) : later;
}

// A line of rejects.jsonl.
std::string to_json_line(const Reject& reject, const std::string& input) {
  std::string line = R"({"file": )";
  append_json_string(line, input);
  line += fmt::format(R"(, "line": {}, "kind": "{}", "reason": )", reject.line, reject.kind);
  append_json_string(line, reject.reason);
  if (!reject.path.empty()) append_json_string(line += R"(, "path": )", reject.path);
  if (!reject.text.empty()) append_json_string(line += R"(, "text": )", reject.text);
  return line + "}\n";
}

}  // namespace

Stager::Stager(const WorkFolder& work, const Settings& settings, SchemaPtr schema,
               bool whole_batches, int threads, RejectLimit& limit, ProgressMeter& meter)
    : work_(work),
      settings_(settings),
      schema_(std::move(schema)),
      whole_batches_(whole_batches),
      threads_(threads),
      limit_(limit),
      meter_(meter) {}

std::string Stager::prefix() const { return fmt::format("{:06}", number_); }

void Stager::close_later(io::OutputFile file) {
  background_.then([held = std::make_shared<io::OutputFile>(std::move(file))] { held->close(); });
}

void Stager::widen_to(const Rows& rows, const InputFile& input) {
  const SchemaPtr before = task_.schema;
  try {
    task_.schema = widened(before, rows.batch->schema());
    if (before && identical(*before, *task_.schema)) {
      task_.schema = before;
      return;
    }
    // Only to stop early: the dataset's schema takes in a task when that has ended.
    widened(schema_, task_.schema);
  } catch (const TypeConflict& conflict) {
    fail_conflict(conflict, place_of(rows, input, conflict.path));
  }
  task_.has_narrow_shards = before != nullptr;
  for (int i = 0; i < task_.schema->num_fields(); ++i) {
    const arrow::Field& field = *task_.schema->field(i);
    if (before && i < before->num_fields() && before->field(i)->type()->Equals(field.type())) {
      continue;
    }
    task_.type_places[field.name()] = place_of(rows, input, {&field.name(), 1});
  }
}

void Stager::add_rows(const Rows& rows, const InputFile& input) {
  widen_to(rows, input);
  BatchPtr batch;
  try {
    batch = conform(rows.batch, task_.schema);
  } catch (const LossyColumn& error) {
    const TypePtr type = task_.schema->GetAllFieldsByName(error.column)[0]->type();
    const auto misfits = find_misfits(
        rows.batch->column_data()[rows.batch->schema()->GetAllFieldIndices(error.column)[0]], type);
    fail<DataError>(
        "{}:{}: column '{}' is {} for the sake of {}, and cannot hold this value: {}. {}",
        input.name, rows.lines[misfits.empty() ? 0 : misfits[0].first], printable(error.column),
        type_name(*type), task_.type_places[error.column], error.what(),
        column_type_advice(error.column));
  }
  note_blobs(*batch, input);
  const auto closer = [this](io::OutputFile file) { close_later(std::move(file)); };
  writers_.try_emplace(rows.split, work_, settings_, prefix(), rows.split, threads_, closer)
      .first->second.write(batch, whole_batches_);
  meter_.rows += batch->num_rows();
  meter_.bytes += weigh(*batch, 0, batch->num_rows()) / 8;
}

void Stager::note_blobs(const arrow::RecordBatch& rows, const InputFile& input) {
  for (int i = 0; i < rows.num_columns(); ++i) {
    const arrow::ArrayData& column = *rows.column_data()[i];
    settings_.kind->check_staged(*rows.schema()->field(i));
    for (int64_t row = 0; holds_arrays(*rows.schema()->field(i)) && row < column.length; ++row) {
      if (!is_valid(column, row)) continue;
      const std::string path(bytes_at(column, row));
      const std::string checksum = checksum_of_blob(path);
      const io::Status staged = io::status(work_.file(staged_blob_name(path)));
      if (checksum.empty() || staged.kind != io::Kind::kFile) {
        fail<DataError>("{}: the column '{}' names blobs that this pack has not copied", input.name,
                        printable(rows.column_name(i)));
      }
      task_.blobs.push_back({path, staged.size, checksum});
      meter_.bytes += staged.size;
    }
  }
}

void Stager::add_rejects(const Output& output) {
  for (const Reject& reject : output.rejects) {
    if (!rejects_) {
      task_.rejects.path = prefix() + "-rejects.staged";
      rejects_.emplace(work_.create(task_.rejects.path));
    }
    const std::string line = to_json_line(reject, output.input->name);
    rejects_->write(line);
    rejects_checksum_.add(line);
    ++task_.rejects.rows;
    ++task_.reject_kinds[std::string(reject.kind)];
  }
  meter_.rejected += std::ssize(output.rejects);
}

void Stager::add(const Output& output) {
  int64_t rows = 0;
  for (const Rows& split : output.splits) {
    add_rows(split, *output.input);
    rows += split.batch->num_rows();
  }
  add_rejects(output);
  for (const auto& [what, count] : output.tallies) task_.tallies[what] += count;
  meter_.fraction = output.fraction;
  limit_.add(rows, output.rejects, output.input->name);
  limit_.check();
}

void Stager::end_task(Task spans, TaskFiles files) {
  task_.spans = std::move(spans);
  task_.trees = std::move(files.trees);
  for (BlobEntry& blob : files.blobs) {
    meter_.bytes += blob.bytes;
    task_.blobs.push_back(std::move(blob));
  }
  for (auto& [split, writer] : writers_) {
    for (ShardEntry& shard : writer.finish()) task_.shards.push_back(std::move(shard));
  }
  writers_.clear();
  if (rejects_) {
    task_.rejects.bytes = rejects_->size();
    task_.rejects.checksum = std::exchange(rejects_checksum_, {}).hex();
    close_later(std::move(*rejects_));
    rejects_.reset();
  }
  if (task_.schema) schema_ = widened(schema_, task_.schema);
  background_.then([&work = work_, number = number_++, receipt = task_] {
    work.write_receipt(number, receipt);
  });
  receipts_.push_back(std::exchange(task_, {}));
}

void Stager::reuse_task(Receipt receipt) {
  try {
    if (receipt.schema) schema_ = widened(schema_, receipt.schema);
  } catch (const TypeConflict& conflict) {
    fail_conflict(conflict, receipt.type_places[conflict.path[0]]);
  }
  int64_t rows = 0;
  for (const ShardEntry& shard : receipt.shards) rows += shard.rows;
  limit_.add(rows, receipt.reject_kinds);
  receipts_.push_back(std::move(receipt));
  ++number_;
}

}  // namespace shardsmith
