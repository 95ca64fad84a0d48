#include "load/windows/token_masks.h"

#include <arrow/type_traits.h>
#include <arrow/util/float16.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith {
namespace {

[[noreturn]] void misfit(const std::string& column, const std::string& cause) {
  fail<DataError>(
      "its '{}' {}. If that column is no mask of the tokens, leave it out with select_columns.",
      column, cause);
}

}  // namespace

bool holds_number_lists(const TypePtr& column) {
  const arrow::DataType& type = *storage_of(column);
  if (!is_list(type)) return false;
  const arrow::Type::type element = type.field(0)->type()->id();
  return arrow::is_numeric(element) || element == arrow::Type::BOOL;
}

double number_at(const arrow::ArrayData& values, int64_t i) {
  if (!is_valid(values, i)) return NAN;
  switch (values.type->id()) {
    case arrow::Type::BOOL:
      return arrow::bit_util::GetBit(values.buffers[1]->data(), values.offset + i) ? 1 : 0;
    case arrow::Type::HALF_FLOAT:
      return arrow::util::Float16::FromBits(values.GetValues<uint16_t>(1)[i]).ToDouble();
    case arrow::Type::FLOAT:
      return values.GetValues<float>(1)[i];
    case arrow::Type::DOUBLE:
      return values.GetValues<double>(1)[i];
    default:
      return static_cast<double>(integer_at(values, i));
  }
}

std::vector<std::string> mask_columns(const arrow::Schema& schema,
                                      const std::vector<std::string>& names, bool are_examples) {
  std::vector<std::string> masks;
  // TRL makes completion_mask and assistant_masks.
  for (const char* name :
       {"labels", "loss_mask", "completion_mask", "assistant_masks", "attention_mask"}) {
    if (!are_examples && name == std::string_view("attention_mask")) continue;
    const FieldPtr field = schema.GetFieldByName(name);
    if (!field || std::ranges::count(names, name) == 0) continue;
    if (holds_number_lists(field->type())) {
      masks.emplace_back(name);
    } else if (name != std::string_view("labels") && field->type()->id() != arrow::Type::NA) {
      fail<UsageError>(
          "column '{}' is {}, not a list with a number for each token. Make it one, or leave it "
          "out with select_columns.",
          name, printable(field->type()->ToString()));
    }
  }
  return masks;
}

void apply_mask(const std::string& column, Run mask, Run tokens, int64_t first,
                std::span<float> weights) {
  if (mask.length != tokens.length) {
    misfit(column, fmt::format("has {} values for {} tokens", mask.length, tokens.length));
  }
  const bool holds_labels = column == "labels";
  if (!holds_labels && mask.array->type->id() == arrow::Type::UINT8 &&
      !mask.array->MayHaveNulls()) {
    const uint8_t* const values = mask.array->GetValues<uint8_t>(1) + mask.start + first;
    for (size_t i = 0; i < weights.size(); ++i) weights[i] *= static_cast<float>(values[i]);
    return;
  }
  for (int64_t i = first; float& weight : weights) {
    const double value = number_at(*mask.array, mask.start + i);
    if (std::isnan(value)) misfit(column, fmt::format("has a null or NaN for token {}", i));
    if (!holds_labels) {
      if (value < 0 || value > std::numeric_limits<float>::max()) {
        misfit(column, fmt::format("has {} for token {}, which is no weight", value, i));
      }
      weight *= static_cast<float>(value);
    } else if (value < 0) {
      weight = 0;
    } else if (const int64_t token = integer_at(*tokens.array, tokens.start + i);
               value != static_cast<double>(token)) {
      misfit(column, fmt::format("has {} for token {}, and not -100 or that token's id, {}", value,
                                 i, token));
    }
    ++i;
  }
}

}  // namespace shardsmith
