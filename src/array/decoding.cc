#include "array/decoding.h"

#include <arrow/util/float16.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/attribute.h"
#include "formats/numpy/byte_order.h"

namespace shardsmith {
namespace {

constexpr size_t kMostMissingValues = 256;

struct AttributeNumbers {
  std::vector<double> values;
  bool are_float32 = false;
};

std::optional<std::string> take_attribute(Attributes& attributes, const char* name) {
  auto node = attributes.extract(name);
  // MessagePack's nil.
  if (node.empty() || node.mapped() == "\xc0") return std::nullopt;
  return std::move(node.mapped());
}

// Some writers spell a number out. Other text, such as "none", equals no value.
std::optional<AttributeNumbers> take_numbers(Attributes& attributes, const char* name) {
  const std::optional<std::string> packed = take_attribute(attributes, name);
  if (!packed) return std::nullopt;
  // A file of a few hundred bytes can hold megabytes of zeros, which take seconds to unpack.
  if (packed->size() > 1 << 20)
    fail<DataError>("its {} is larger than 1 MiB. Read it without decoding.", name);
  const auto value = unpack_attribute(*packed);
  AttributeNumbers numbers;
  if (const auto* const typed = std::get_if<TypedValues>(&value)) {
    numbers = {numbers_of(*typed), typed->dtype.kind == 'f' && typed->dtype.bytes == 4};
  } else {
    for (const std::string& text : std::get<Texts>(value).texts) {
      if (const auto number = parse_number<double>(trim(text))) numbers.values.push_back(*number);
    }
  }
  return numbers;
}

std::optional<AttributeNumbers> take_factor(Attributes& attributes, const char* name) {
  const auto found = attributes.find(name);
  const std::string packed = found == attributes.end() ? "" : found->second;
  std::optional<AttributeNumbers> factor = take_numbers(attributes, name);
  if (factor && (factor->values.size() != 1 || !std::isfinite(factor->values[0]))) {
    fail<DataError>("its {} is {}, which is not one finite number. Read it without decoding.", name,
                    printable(attribute_json(packed), 60));
  }
  return factor;
}

bool is_integer(const Dtype& dtype) { return dtype.kind == 'i' || dtype.kind == 'u'; }

void take_sign(Attributes& attributes, Dtype& stored) {
  const std::optional<std::string> packed = take_attribute(attributes, "_Unsigned");
  if (!packed || !is_integer(stored)) return;
  std::string text = name_key(attribute_json(*packed));
  std::erase(text, '"');
  if (text == "true" || text == "false") stored.kind = text == "true" ? 'u' : 'i';
}

// Files often give the mark as a double, such as 1e20, which no float32 equals.
double as_stored(double mark, const Dtype& stored) {
  if (stored.kind != 'f' || stored.bytes >= 8) return mark;
  const double rounded =
      stored.bytes == 4 ? static_cast<float>(mark) : arrow::util::Float16(mark).ToDouble();
  return std::isinf(rounded) ? mark : rounded;
}

// Returns whether the array has a mark for missing values, if only NaN.
bool take_missing(Attributes& attributes, bool changes_sign, Decoding& decoding) {
  std::optional<AttributeNumbers> fill = take_numbers(attributes, "_FillValue");
  const std::optional<AttributeNumbers> missing = take_numbers(attributes, "missing_value");
  if (fill && changes_sign) {
    const double range = std::exp2(8 * decoding.stored.bytes);
    for (double& value : fill->values) {
      if (decoding.stored.kind == 'u' && value < 0) value += range;
      if (decoding.stored.kind == 'i' && value >= range / 2) value -= range;
    }
  }
  for (const auto& marks : {fill, missing}) {
    if (!marks) continue;
    if (marks->values.size() > kMostMissingValues)
      fail<DataError>("it has more than {} marks for missing values", kMostMissingValues);
    for (const double given : marks->values) {
      const double value = as_stored(given, decoding.stored);
      if (!std::isnan(value) && std::ranges::count(decoding.missing, value) == 0)
        decoding.missing.push_back(value);
    }
  }
  return fill || missing;
}

// Returns the bytes of each number of the result, or zero if there is no such scaling.
int64_t take_cf_scaling(Attributes& attributes, Decoding& decoding) {
  const auto scale = take_factor(attributes, "scale_factor");
  const auto offset = take_factor(attributes, "add_offset");
  if (scale) decoding.scale = scale->values[0];
  if (offset) decoding.offset = offset->values[0];
  if (!scale || !offset) return scale && scale->are_float32 ? 4 : (scale || offset ? 8 : 0);
  const bool is_int32 = is_integer(decoding.stored) && decoding.stored.bytes == 4;
  return scale->are_float32 && offset->are_float32 && !is_int32 ? 4 : 8;
}

// Returns whether it changes any value. A slope of zero or NaN means that there is no scaling.
bool take_nifti_scaling(Attributes& attributes, Decoding& decoding) {
  const auto slopes = take_numbers(attributes, "scl_slope");
  const double slope = slopes && slopes->values.size() == 1 ? slopes->values[0] : 1;
  if (slope == 0 || !std::isfinite(slope)) {
    attributes.erase("scl_inter");
    return false;
  }
  const auto intercepts = take_factor(attributes, "scl_inter");
  const double intercept = intercepts ? intercepts->values[0] : 0;
  if (slope == 1 && intercept == 0) return false;
  if (decoding.scale || decoding.offset)
    throw DataError("it has both NIfTI's and NetCDF's scaling. Read it without decoding.");
  decoding.scale = slope;
  decoding.offset = intercept;
  return true;
}

// NetCDF has no booleans, so xarray stores them as bytes with this mark.
bool take_boolean_mark(Attributes& attributes) {
  const auto mark = attributes.find("dtype");
  if (mark == attributes.end() || attribute_json(mark->second) != "\"bool\"") return false;
  attributes.erase(mark);
  return true;
}

}  // namespace

Decoding take_decoding(const Dtype& dtype, Attributes& attributes) {
  Decoding decoding{dtype, native_dtype(dtype)};
  if (!is_integer(dtype) && dtype.kind != 'f' && dtype.kind != 'c') return decoding;
  take_sign(attributes, decoding.stored);
  decoding.result.kind = decoding.stored.kind;
  const bool has_marks = take_missing(attributes, decoding.stored.kind != dtype.kind, decoding);
  const int64_t parts = dtype.kind == 'c' ? 2 : 1;
  const int64_t own_bytes = dtype.bytes / parts;
  int64_t bytes = take_cf_scaling(attributes, decoding);
  // xarray keeps a float's type if NaN is its only mark.
  if (bytes > 0 && !is_integer(dtype) && has_marks && decoding.missing.empty())
    bytes = std::max<int64_t>(own_bytes, 4);
  if (take_nifti_scaling(attributes, decoding)) bytes = 8;
  if (bytes == 0 && !decoding.missing.empty())
    bytes = is_integer(dtype) ? (own_bytes <= 2 ? 4 : 8) : own_bytes;
  if (bytes > 0 && own_bytes > 8)
    throw DataError("long doubles cannot be scaled or masked. Read it without decoding.");
  if (bytes > 0) {
    decoding.result = {parts == 2 ? 'c' : 'f', bytes * parts};
  } else if (dtype.bytes == 1 && take_boolean_mark(attributes)) {
    decoding.result = {'b', 1};
  }
  return decoding;
}

}  // namespace shardsmith
