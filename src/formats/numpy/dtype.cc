#include "formats/numpy/dtype.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"

namespace shardsmith {
namespace {

using Field = Dtype::Field;
constexpr int64_t kLargestItem = INT32_MAX;

bool has_size(char kind, int64_t bytes) {
  const auto among = [&](std::initializer_list<int> sizes) {
    return std::ranges::count(sizes, bytes) > 0;
  };
  if (kind == 'b') return bytes == 1;
  if (kind == 'i' || kind == 'u') return among({1, 2, 4, 8});
  if (kind == 'f') return among({2, 4, 8, 16});
  if (kind == 'c') return among({8, 16, 32});
  if (kind == 'M' || kind == 'm') return bytes == 8;
  return (kind == 'S' || kind == 'U' || kind == 'V') && bytes > 0 && bytes <= kLargestItem / 4;
}

Dtype parse_code(std::string_view code) {
  if (is_one_of(code, {"?", "bool"})) return {'b', 1};
  for (const std::string_view name : {"int", "uint", "float", "complex"}) {
    if (!code.starts_with(name)) continue;
    const int64_t bytes = parse_number<int64_t>(code.substr(name.size())).value_or(0) / 8;
    if (has_size(name[0], bytes)) return {name[0], bytes};
  }
  std::string_view rest = code.substr(code.find_first_of("<>|=") == 0 ? 1 : 0);
  if (rest.starts_with('O')) throw DataError("it holds Python objects, which only pickle can read");
  Dtype dtype{rest.empty() ? '\0' : rest[0]};
  if (dtype.kind == 'M' || dtype.kind == 'm') {
    dtype.unit = rest.substr(std::min(rest.find('['), rest.size()));
    rest.remove_suffix(dtype.unit.size());
  }
  dtype.bytes = parse_number<int64_t>(rest.substr(rest.empty() ? 0 : 1)).value_or(0);
  if (!has_size(dtype.kind, dtype.bytes) ||
      dtype.unit.find_first_not_of("[]0123456789YMWDhmsunpfa") != std::string::npos) {
    fail<DataError>("the dtype '{}' is not supported", printable(code, 60));
  }
  if (dtype.kind == 'U') dtype.bytes *= 4;
  dtype.big_endian = code.starts_with('>');
  return dtype;
}

Field field_of(const Literal& name, const Literal& format, int64_t offset) {
  // A name may come after a title.
  Field field{name.kind == Literal::Kind::kTuple ? name.at(1).text : name.text, offset};
  const Literal* type = &format;
  for (; type->kind == Literal::Kind::kTuple; type = &type->at(0)) {
    for (const int64_t extent : type->at(1).shape()) field.shape.push_back(extent);
  }
  field.type = dtype_of(*type);
  return field;
}

Dtype structure_of(const Literal& literal) {
  Dtype dtype{'V', 0};
  const bool is_list = literal.kind == Literal::Kind::kList;
  const size_t count = (is_list ? literal : literal.at("names")).items.size();
  std::set<std::string> names;
  for (size_t i = 0; i < count; ++i) {
    Field field = is_list ? field_of(literal.at(i).at(0), literal.at(i).at(1), dtype.bytes)
                          : field_of(literal.at("names").at(i), literal.at("formats").at(i),
                                     literal.at("offsets").at(i).number);
    if (is_list && literal.at(i).items.size() > 2) {
      const Shape outer = literal.at(i).at(2).shape();
      field.shape.insert(field.shape.begin(), outer.begin(), outer.end());
    }
    if (field.offset < 0 || field.offset > kLargestItem || field.bytes() > kLargestItem ||
        field.shape.size() > kMostAxes ||
        (!field.name.empty() && !names.insert(field.name).second)) {
      fail<DataError>("the field '{}' of its dtype is impossible", printable(field.name));
    }
    dtype.bytes = std::max(dtype.bytes, field.offset + field.bytes());
    if (!field.name.empty()) dtype.fields.push_back(std::move(field));
  }
  if (const Literal* size = literal.find("itemsize")) {
    dtype.bytes = size->number >= dtype.bytes ? size->number : 0;
  }
  if (dtype.bytes == 0 || dtype.bytes > kLargestItem)
    throw DataError("its dtype has an impossible size");
  return dtype;
}

std::string format_of(const Dtype& dtype) {
  return dtype.fields.empty() ? python_quoted(dtype.text()) : dtype.text();
}

void append_item(std::string& list, const std::string& item) {
  list += (list.empty() ? "" : ", ") + item;
}

std::string entry_of(const Field& field, const std::string& format) {
  return fmt::format("({}, {}{})", python_quoted(field.name), format,
                     field.shape.empty() ? "" : ", " + shape_text(field.shape));
}

}  // namespace

std::string Dtype::text() const {
  if (fields.empty()) {
    const bool has_order = bytes > 1 && kind != 'S' && kind != 'V';
    return fmt::format("{}{}{}{}", has_order ? "<>"[big_endian ? 1 : 0] : '|', kind,
                       kind == 'U' ? bytes / 4 : bytes, unit);
  }
  std::string entries;
  std::string names;
  std::string formats;
  std::string offsets;
  bool packed = true;
  int64_t end = 0;
  for (const Field& field : fields) {
    const std::string format = format_of(field.type);
    append_item(entries, entry_of(field, format));
    append_item(names, python_quoted(field.name));
    append_item(formats, field.shape.empty()
                             ? format
                             : fmt::format("({}, {})", format, shape_text(field.shape)));
    append_item(offsets, std::to_string(field.offset));
    packed = packed && field.offset == end;
    end = field.offset + field.bytes();
  }
  if (packed && end == bytes) return "[" + entries + "]";
  return fmt::format("{{'names': [{}], 'formats': [{}], 'offsets': [{}], 'itemsize': {}}}", names,
                     formats, offsets, bytes);
}

std::string Dtype::npy_text() const {
  if (fields.empty()) return format_of(*this);
  std::vector<Field> sorted = fields;
  std::ranges::stable_sort(sorted, {}, &Field::offset);
  std::string entries;
  int64_t end = 0;
  const auto pad_to = [&](int64_t offset) {
    if (offset < end) throw DataError("a .npy file cannot hold fields that overlap");
    if (offset > end) append_item(entries, fmt::format("('', '|V{}')", offset - end));
  };
  for (const Field& field : sorted) {
    pad_to(field.offset);
    append_item(entries, entry_of(field, field.type.npy_text()));
    end = field.offset + field.bytes();
  }
  pad_to(bytes);
  return "[" + entries + "]";
}

Dtype dtype_of(const Literal& literal) {
  return literal.kind == Literal::Kind::kText ? parse_code(literal.text) : structure_of(literal);
}

Dtype parse_dtype(std::string_view text) {
  const bool is_literal = text.starts_with('[') || text.starts_with('{');
  return is_literal ? dtype_of(parse_literal(text)) : parse_code(text);
}

}  // namespace shardsmith
