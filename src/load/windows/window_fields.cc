#include "load/windows/window_fields.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/text.h"
#include "columns/tokens.h"
#include "load/windows/token_masks.h"
#include "load/windows/token_reader.h"

namespace shardsmith {
namespace {

using FieldKind = WindowField::Kind;

// The last six have the names of the arguments of transformers' models.
constexpr std::array<std::pair<const char*, FieldKind>, 12> kWindowFields = {{
    {"input_ids", FieldKind::kInputIds},
    {"labels", FieldKind::kLabels},
    {"position_ids", FieldKind::kPositionIds},
    {"document_boundaries", FieldKind::kDocumentBoundaries},
    {"loss_mask", FieldKind::kLossMask},
    {"attention_mask", FieldKind::kAttentionMask},
    {"seq_idx", FieldKind::kSequenceNumbers},
    {"cu_seq_lens_q", FieldKind::kSequenceEnds},
    {"cu_seq_lens_k", FieldKind::kSequenceEnds},
    {"max_length_q", FieldKind::kLongestSequence},
    {"max_length_k", FieldKind::kLongestSequence},
    {"use_cache", FieldKind::kUseCache},
}};

std::vector<std::string> names_of_window_fields() {
  std::vector<std::string> names;
  names.reserve(kWindowFields.size());
  for (const auto& [name, kind] : kWindowFields) names.emplace_back(name);
  return names;
}

std::vector<std::string> default_fields(const Dataset& dataset, const LoaderOptions& options) {
  std::vector<std::string> names = {"input_ids", "labels", "position_ids"};
  const auto add = [&](std::initializer_list<const char*> more) {
    names.insert(names.end(), more.begin(), more.end());
  };
  if (options.style == "transformers") {
    // A model keeps the documents of a row apart by their position_ids, but only if it has neither
    // an attention_mask nor a cache.
    options.packing == "none"
        ? add({"attention_mask"})
        : add({"cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "use_cache"});
    return names;
  }
  add({"document_boundaries", "loss_mask"});
  if (options.packing == "stream") return names;
  add({"attention_mask"});
  const arrow::Schema& schema = *dataset.schema();
  std::vector<std::string> taken = mask_columns(schema, schema.field_names(), true);
  std::ranges::copy(names_of_window_fields(), std::back_inserter(taken));
  taken.push_back(token_column_of(schema));
  for (const FieldPtr& field : schema.fields()) {
    if (std::ranges::count(taken, field->name()) == 0 && !tokenizer_of(*field) &&
        has_value_for_each_token(dataset, field->name())) {
      names.push_back(field->name());
    }
  }
  return names;
}

// Padding is told by its place, so it may share its id with a token that is trained on.
double pad_id_of(const arrow::Schema& schema) {
  const auto tokenizer = tokenizer_of(*schema.GetFieldByName(token_column_of(schema)));
  return tokenizer ? tokenizer->pad_id.value_or(tokenizer->eos_id.value_or(0)) : 0;
}

WindowField made_field(const std::string& name, FieldKind kind, const arrow::Schema& schema,
                       const LoaderOptions& options) {
  WindowField field{kind, {name}};
  if (kind == FieldKind::kInputIds) field.pad = pad_id_of(schema);
  if (kind == FieldKind::kLabels) field.pad = kIgnoredLabel;
  if (kind == FieldKind::kLossMask) field.values.type = TokenValues::Type::kFloat32;
  // Examples may have been stored with padding.
  if (kind == FieldKind::kAttentionMask && options.packing != "stream" &&
      !mask_columns(schema, {name}, true).empty()) {
    field.kind = FieldKind::kCarried;
    field.values.absent = 1;
  }
  return field;
}

void set_pad(const std::string& name, double value, std::vector<WindowField>& tensors) {
  const auto field = std::ranges::find(tensors, name, [](auto& one) { return one.values.name; });
  if (field == tensors.end() || name == "attention_mask" ||
      (field->kind != FieldKind::kInputIds && field->kind != FieldKind::kCarried)) {
    fail<UsageError>("pad is for input_ids and the batch's per-token columns, and '{}' is neither",
                     printable(name));
  }
  using enum TokenValues::Type;
  const TokenValues::Type type = field->values.type;
  if ((type == kInt64 && (value != std::floor(value) || std::abs(value) > 0x1p53)) ||
      (type == kBool && value != 0 && value != 1) ||
      (type == kFloat32 && std::isfinite(value) &&
       std::abs(value) > std::numeric_limits<float>::max())) {
    fail<UsageError>("'{}' cannot hold the padding {}", printable(name), value);
  }
  field->pad = field->values.absent = value;
}

}  // namespace

WindowFields::WindowFields(const Dataset& dataset, const LoaderOptions& options) {
  const arrow::Schema& schema = *dataset.schema();
  std::vector<std::string> known = names_of_window_fields();
  for (const std::string& name :
       options.fields.empty() ? default_fields(dataset, options) : options.fields) {
    const size_t made = std::ranges::find(known, name) - known.begin();
    const FieldPtr column = schema.GetFieldByName(name);
    if (made < known.size()) {
      tensors.push_back(made_field(name, kWindowFields.at(made).second, schema, options));
    } else if (column && options.packing == "none" && !has_value_for_each_token(dataset, name)) {
      columns.push_back(name);
    } else if (column && holds_number_lists(column->type())) {
      tensors.push_back({FieldKind::kCarried, TokenValues::of(*column)});
    } else if (column) {
      fail<UsageError>(
          "fields names '{}', but that column is not a list with a number for each token. "
          "With packing=\"none\", a batch can hold any column.",
          printable(name));
    } else {
      const std::string own = quoted_list(known);
      std::ranges::copy(schema.field_names(), std::back_inserter(known));
      fail<UsageError>("fields names '{}', but a window has only {}, and any per-token column.{}",
                       printable(name), own, did_you_mean(name, known));
    }
  }
  for (const auto& [name, value] : options.pad) set_pad(name, value, tensors);
}

bool WindowFields::has(WindowField::Kind kind) const {
  return std::ranges::count(tensors, kind, &WindowField::kind) > 0;
}

std::vector<TokenValues> WindowFields::carried() const {
  std::vector<TokenValues> all;
  for (const WindowField& field : tensors) {
    if (field.kind == FieldKind::kCarried) all.push_back(field.values);
  }
  return all;
}

}  // namespace shardsmith
