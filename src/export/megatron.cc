// The .bin is bare tokens. The .idx is a header; each sequence's length as int32; its byte offset
// as int64; and, as int64, the number of sequences before each document and after the last. All is
// little-endian. An empty document has no sequence.

#include <arrow/record_batch.h>

#include <map>
#include <set>

#include "base/hash.h"
#include "base/progress.h"
#include "base/text.h"
#include "columns/cells.h"
#include "columns/conform.h"
#include "columns/integer_lists.h"
#include "columns/tokens.h"
#include "dataset/manifest.h"
#include "dataset/views/views.h"
#include "export/splits.h"
#include "io/replacement.h"
#include "shardsmith/dataset.h"
#include "shardsmith/exports.h"
#include "shardsmith/inspect.h"

namespace shardsmith {
namespace {

using namespace std::string_view_literals;

template <typename T>
void put(io::OutputFile& file, T value) {
  file.write(bytes_of(std::span(&value, 1)));
}

// Megatron's own rule, by which its reader expects the type.
TypePtr token_type(const arrow::Field& tokens) {
  const std::optional<TokenizerInfo> tokenizer = tokenizer_of(tokens);
  const bool narrow = tokens.type()->field(0)->type()->byte_width() <= 2 && tokenizer &&
                      tokenizer->vocab_size > 0 && tokenizer->vocab_size < 65'500;
  return narrow ? arrow::uint16() : arrow::int32();
}

class MegatronWriter {
 public:
  MegatronWriter(const std::string& prefix, TypePtr type)
      : type_(std::move(type)),
        new_tokens_(prefix + ".bin", io::Sync::kYes),
        new_index_(prefix + ".idx", io::Sync::kYes),
        scratch_(prefix + ".lengths", io::Sync::kNo),
        tokens_(new_tokens_.staged(), io::Sync::kYes),
        lengths_(scratch_.staged(), io::Sync::kNo) {}

  void add(const arrow::ArrayData& lists) {
    const DataPtr ids = conform(lists.child_data[0], type_);
    if (ids->GetNullCount() > 0) throw DataError("a token is null");
    const int width = type_->byte_width();
    for (int64_t row = 0; row < lists.length; ++row) {
      const Run run = is_valid(lists, row) ? elements_at(lists, row) : Run{};
      if (run.length > INT32_MAX) throw DataError("a row has more tokens than Megatron can index");
      put(lengths_, static_cast<int32_t>(run.length));
      ++documents_;
      if (run.length == 0) continue;
      ++sequences_;
      tokens_.write(std::string_view(*ids->buffers[1])
                        .substr((ids->offset + run.start) * width, run.length * width));
    }
  }

  int64_t bytes() const { return tokens_.size(); }

  void finish() {
    tokens_.close();
    lengths_.close();
    write_index();
    new_tokens_.publish_with(new_index_);
  }

 private:
  void write_index() {
    const BufferPtr mapped = io::map_file(scratch_.staged());
    const std::span lengths(mapped->data_as<int32_t>(), documents_);
    io::OutputFile index(new_index_.staged(), io::Sync::kYes);
    index.write("MMIDIDX\0\0"sv);
    put<uint64_t>(index, 1);
    put<uint8_t>(index, type_->id() == arrow::Type::UINT16 ? 8 : 4);
    put<uint64_t>(index, sequences_);
    put<uint64_t>(index, documents_ + 1);
    for (const int32_t length : lengths) {
      if (length > 0) put(index, length);
    }
    for (int64_t offset = 0; const int32_t length : lengths) {
      if (length > 0) put(index, offset);
      offset += int64_t{length} * type_->byte_width();
    }
    int64_t sequences = 0;
    put(index, sequences);
    for (const int32_t length : lengths) put(index, sequences += length > 0 ? 1 : 0);
    index.close();
  }

  TypePtr type_;
  io::Replacement new_tokens_;
  io::Replacement new_index_;
  /// Never published.
  io::Replacement scratch_;
  io::OutputFile tokens_;
  /// Of every document. They wait in a file, since there may be billions.
  io::OutputFile lengths_;
  int64_t documents_ = 0;
  int64_t sequences_ = 0;
};

Dataset tokens_of(const Dataset& rows, const std::string& name) {
  const int column = find_id_column(*rows.schema());
  if (column < 0) {
    fail<DataError>("{} has no column 'tokens' of lists of integers. `pack text` makes one.", name);
  }
  return rows.select_columns({rows.schema()->field(column)->name()});
}

void warn_of_dropped_columns(const arrow::Schema& schema, const std::string& written,
                             const ExportOptions& options) {
  if (!options.on_warning) return;
  std::vector<std::string> others;
  for (const FieldPtr& field : schema.fields()) {
    if (field->name() != written && tokenizer_of(*field)) others.push_back(field->name());
    if (!is_one_of(field->name(), {"loss_mask", "labels"}) || !is_list(*field->type())) continue;
    options.on_warning(
        fmt::format("Megatron's files have no place for '{}', so it will train on every token. If "
                    "that is meant, export a view without that column.",
                    field->name()));
  }
  if (others.empty()) return;
  options.on_warning(
      fmt::format("only the tokens of '{}' are exported, not those of {}. Export a view of each "
                  "column that is wanted.",
                  printable(written), quoted_list(others)));
}

std::vector<std::string> write_megatron(const std::map<std::string, Dataset>& splits,
                                        const std::string& name, const std::string& output,
                                        const ExportOptions& options) {
  std::map<std::string, Dataset> columns;
  int64_t rows = 0;
  for (const auto& [split, all] : splits) {
    const Dataset& tokens = columns.emplace(split, tokens_of(all, name)).first->second;
    if (columns.size() == 1) {
      warn_of_dropped_columns(*all.schema(), tokens.schema()->field(0)->name(), options);
    }
    rows += tokens.size();
  }
  io::make_folders(output);
  io::sync_way_to(output, io::Sync::kYes);

  ProgressMeter meter(options.quiet, options.on_progress);
  std::vector<std::string> written;
  for (const auto& [split, tokens] : columns) {
    const std::string prefix = io::join(output, split + "_text_document");
    MegatronWriter writer(prefix, token_type(*tokens.schema()->field(0)));
    scan_rows(tokens, [&](int64_t /*first*/, const BatchPtr& batch) {
      const int64_t before = writer.bytes();
      writer.add(*batch->column_data(0));
      meter.bytes += writer.bytes() - before;
      meter.fraction =
          static_cast<double>(meter.rows += batch->num_rows()) / static_cast<double>(rows);
    });
    writer.finish();
    written.insert(written.end(), {prefix + ".bin", prefix + ".idx"});
  }
  return written;
}

std::string only_split_of(const Dataset& rows) {
  Origins origins;
  rows.store()->add_origins(origins);
  std::set<std::string> splits;
  for (const Origin& origin : origins) splits.insert(origin.split);
  return splits.size() == 1 && is_split_name(*splits.begin()) ? *splits.begin() : "train";
}

}  // namespace

std::vector<std::string> export_megatron(const std::string& dataset, const std::string& output,
                                         const ExportOptions& options) {
  std::map<std::string, Dataset> splits;
  for (const std::string& name : splits_to_export(info(dataset), options)) {
    splits.emplace(name, open(dataset, {.split = name}));
  }
  return write_megatron(splits, dataset, output, options);
}

std::vector<std::string> export_megatron(const Dataset& rows, const std::string& output,
                                         const ExportOptions& options) {
  const std::string split = options.split ? *options.split : only_split_of(rows);
  if (!is_split_name(split)) {
    fail<UsageError>("'{}' cannot name a split. Use letters, digits and underscores.",
                     printable(split));
  }
  return write_megatron({{split, rows}}, "the dataset", output, options);
}

}  // namespace shardsmith
