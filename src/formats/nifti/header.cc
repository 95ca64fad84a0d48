#include "formats/nifti/header.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "base/fail.h"
#include "base/hash.h"
#include "formats/attribute.h"
#include "formats/checked_bytes.h"
#include "formats/nifti/affine.h"

namespace shardsmith::nifti {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void cut_off() { throw DataError("its NIfTI header is cut off"); }

// Where a field starts and how wide each of its items is, in version 1 and in version 2.
struct Field {
  std::array<uint64_t, 2> at;
  std::array<uint64_t, 2> width;
};
constexpr Field kDim{{40, 16}, {2, 8}};
constexpr Field kIntentCode{{68, 504}, {2, 4}};
constexpr Field kDatatype{{70, 12}, {2, 2}};
constexpr Field kPixdim{{76, 104}, {4, 8}};
constexpr Field kVoxOffset{{108, 168}, {4, 8}};
/// The slope, and then the intercept.
constexpr Field kScaling{{112, 176}, {4, 8}};
constexpr Field kUnits{{123, 500}, {1, 4}};
constexpr Field kGlmin{{144, 0}, {4, 0}};
constexpr Field kDescription{{148, 240}, {80, 80}};
/// Of the qform, and then of the sform.
constexpr Field kFormCodes{{252, 344}, {2, 4}};
/// The rotation, and then the origin.
constexpr Field kQform{{256, 352}, {4, 8}};
constexpr Field kSform{{280, 400}, {4, 8}};

class Fields {
 public:
  Fields(std::string_view bytes, const Header& header)
      : bytes_(bytes), column_(header.version - 1), big_endian_(header.big_endian) {}

  int64_t integer(const Field& field, uint64_t item = 0) const {
    const uint64_t width = field.width[column_];
    const uint64_t at = field.at[column_] + (item * width);
    const uint64_t bits = big_endian_ ? bytes_.big(at, width) : bytes_.little(at, width);
    return static_cast<int64_t>(bits << (64 - (8 * width))) >> (64 - (8 * width));
  }
  double real(const Field& field, uint64_t item = 0) const {
    const int64_t bits = integer(field, item);
    return column_ == 0 ? std::bit_cast<float>(static_cast<int32_t>(bits))
                        : std::bit_cast<double>(bits);
  }
  std::string_view text(const Field& field) const {
    const std::string_view all = bytes_.text(field.at[column_], field.width[column_]);
    return all.substr(0, all.find('\0'));
  }

 private:
  CheckedBytes<cut_off> bytes_;
  size_t column_;
  bool big_endian_;
};

// The first field is the header's size, which gives the version and the byte order.
std::optional<Header> header_by_size(std::string_view bytes) {
  if (bytes.size() < 4) return std::nullopt;
  const CheckedBytes<cut_off> start(bytes);
  for (const bool big_endian : {false, true}) {
    const auto size = static_cast<int64_t>(big_endian ? start.big(0, 4) : start.little(0, 4));
    if (size == 348 || size == 540) return Header{size == 348 ? 1 : 2, size, big_endian};
  }
  return std::nullopt;
}

std::string_view magic_of(std::string_view bytes, const Header& header) {
  return bytes.substr(std::min<size_t>(header.version == 1 ? 344 : 4, bytes.size()), 4);
}

Dtype dtype_of_code(int64_t code, bool big_endian) {
  constexpr std::array<std::pair<int64_t, const char*>, 14> kTypes = {{
      {2, "u1"},
      {4, "i2"},
      {8, "i4"},
      {16, "f4"},
      {32, "c8"},
      {64, "f8"},
      {128, "[('R', 'u1'), ('G', 'u1'), ('B', 'u1')]"},
      {256, "i1"},
      {512, "u2"},
      {768, "u4"},
      {1024, "i8"},
      {1280, "u8"},
      {1792, "c16"},
      {2304, "[('R', 'u1'), ('G', 'u1'), ('B', 'u1'), ('A', 'u1')]"},
  }};
  for (const auto& [known, text] : kTypes) {
    if (known != code) continue;
    Dtype dtype = parse_dtype(text);
    dtype.big_endian = big_endian && dtype.fields.empty();
    return dtype;
  }
  const bool is_long = code == 1536 || code == 2048;
  fail<DataError>("its NIfTI datatype {} ({}) is not supported", code,
                  code == 1 ? "single bits" : (is_long ? "128-bit floats" : "unknown"));
}

Shape shape_of(const Fields& fields, int version) {
  const int64_t rank = fields.integer(kDim);
  if (rank < 1 || rank > 7) fail<DataError>("its NIfTI header gives {} axes, not 1 to 7", rank);
  Shape shape(rank);
  for (int64_t axis = 0; axis < rank; ++axis) shape[axis] = fields.integer(kDim, axis + 1);
  // FreeSurfer's two ways to fit a long surface into 16-bit extents.
  const Shape first = version == 1 && rank >= 3 ? Shape(shape.begin(), shape.begin() + 3) : Shape();
  if (first == Shape{-1, 1, 1} && fields.integer(kGlmin) > 0) shape[0] = fields.integer(kGlmin);
  if (first == Shape{27307, 1, 6}) std::ranges::copy(Shape{163842, 1, 1}, shape.begin());
  if (std::ranges::min(shape) < 0)
    fail<DataError>("its NIfTI header gives the shape {}", shape_text(shape));
  return shape;
}

int64_t offset_of(const Fields& fields, const Header& header) {
  const double offset = header.version == 1 ? fields.real(kVoxOffset)
                                            : static_cast<double>(fields.integer(kVoxOffset));
  const int64_t least = header.is_pair ? 0 : header.bytes + 4;
  // Some writers leave it unset.
  if (offset == 0) return least;
  if (std::isnan(offset) || offset < static_cast<double>(least) || offset > 1e15)
    fail<DataError>("its NIfTI header puts the values at the impossible offset {}", offset);
  return static_cast<int64_t>(offset);
}

std::string pack_reals(std::span<const double> values, Shape shape) {
  return pack_attribute(TypedValues{{'f', 8}, std::move(shape), std::string(bytes_of(values))});
}

std::string pack_integer(int64_t value) {
  return pack_attribute(TypedValues{{'i', 8}, {}, std::string(bytes_of(std::span(&value, 1)))});
}

void add_placement(const Fields& fields, Header& header) {
  std::vector<double> spacing(7);
  for (size_t axis = 0; axis < spacing.size(); ++axis) {
    const double step = fields.real(kPixdim, axis + 1);
    spacing[axis] = axis >= 3 ? step : (step == 0 ? 1 : std::abs(step));
  }
  const auto code = [&](uint64_t item) {
    const int64_t stored = fields.integer(kFormCodes, item);
    return stored >= 0 && stored <= 5 ? stored : 0;
  };
  Affine affine = centred_affine(header.shape, {spacing[0], spacing[1], spacing[2]});
  if (code(1) != 0) {
    for (size_t i = 0; i < 12; ++i) affine[i] = fields.real(kSform, i);
  } else if (code(0) != 0) {
    const auto part = [&](uint64_t item) { return fields.real(kQform, item); };
    affine =
        affine_of({{part(0), part(1), part(2)},
                   {spacing[0], spacing[1], fields.real(kPixdim) == -1 ? -spacing[2] : spacing[2]},
                   {part(3), part(4), part(5)},
                   header.version == 1 ? std::numeric_limits<float>::epsilon()
                                       : std::numeric_limits<double>::epsilon()});
  }
  spacing.resize(header.shape.size());
  header.attributes["affine"] = pack_reals(affine, {4, 4});
  header.attributes["spacing"] = pack_reals(spacing, {std::ssize(spacing)});
  header.attributes["qform_code"] = pack_integer(code(0));
  header.attributes["sform_code"] = pack_integer(code(1));
}

void add_meaning(const Fields& fields, Header& header) {
  const double slope = fields.real(kScaling, 0);
  const double intercept = fields.real(kScaling, 1);
  // Colours are never scaled.
  if (slope != 0 && std::isfinite(slope) && (slope != 1 || intercept != 0) &&
      header.dtype.fields.empty()) {
    header.attributes["scl_slope"] = pack_reals({&slope, 1}, {});
    header.attributes["scl_inter"] = pack_reals({&intercept, 1}, {});
  }
  const auto add_text = [&](const char* name, std::string_view text) {
    if (!text.empty()) header.attributes[name] = pack_attribute(Texts{{}, {std::string(text)}});
  };
  constexpr std::array kOfSpace = {"", "meter", "mm", "micron", "", "", "", ""};
  constexpr std::array kOfTime = {"", "sec", "msec", "usec", "hz", "ppm", "rads", ""};
  add_text("space_units", kOfSpace[fields.integer(kUnits) & 7]);
  add_text("time_units", kOfTime[(fields.integer(kUnits) >> 3) & 7]);
  add_text("descrip", fields.text(kDescription));
  if (const int64_t intent = fields.integer(kIntentCode); intent != 0)
    header.attributes["intent_code"] = pack_integer(intent);
}

}  // namespace

bool starts_header(std::string_view bytes) {
  const std::optional<Header> header = header_by_size(bytes);
  if (!header) return false;
  const std::string_view magic = magic_of(bytes, *header);
  return header->version == 1 ? magic == "n+1\0"sv || magic == "ni1\0"sv
                              : magic == "n+2\0"sv || magic == "ni2\0"sv;
}

bool starts_analyze_header(std::string_view bytes) {
  const std::optional<Header> header = header_by_size(bytes);
  return header && header->version == 1 && bytes.size() >= 348 && !starts_header(bytes);
}

Header parse_header(std::string_view bytes) {
  const std::optional<Header> sized = header_by_size(bytes);
  if (starts_analyze_header(bytes)) {
    throw DataError(
        "it is Analyze 7.5, which does not say which side is left. `nib-convert` makes it NIfTI.");
  }
  if (!sized || !starts_header(bytes)) throw DataError("it has no NIfTI header");
  Header header = *sized;
  if (std::ssize(bytes) < header.bytes) cut_off();
  if (header.version == 2 && bytes.substr(8, 4) != "\r\n\x1A\n" &&
      bytes.substr(8, 4) != "\0\0\0\0"sv)
    throw DataError("it is damaged: it was copied as text, which changed its line ends");
  const Fields fields(bytes, header);
  header.is_pair = magic_of(bytes, header)[1] == 'i';
  header.shape = shape_of(fields, header.version);
  header.dtype = dtype_of_code(fields.integer(kDatatype), header.big_endian);
  header.offset = offset_of(fields, header);
  add_placement(fields, header);
  add_meaning(fields, header);
  return header;
}

// Four bytes, of which the first says whether there are any. Then each has its size, which counts
// these 8 bytes, and its code. As in the reference library, one that does not fit ends the list.
void add_extensions(Header& header, std::string_view area) {
  constexpr size_t kMostExtensions = 1024;
  if (area.size() < 4 || area[0] == 0) return;
  std::map<uint64_t, std::vector<std::string>> by_code;
  CheckedBytes<cut_off> rest(area.substr(4));
  for (size_t count = 0; rest.size() >= 8; ++count) {
    const uint64_t size = header.big_endian ? rest.big(0, 4) : rest.little(0, 4);
    const uint64_t code = header.big_endian ? rest.big(4, 4) : rest.little(4, 4);
    if (size < 8 || size > rest.size()) break;
    if (count == kMostExtensions)
      fail<DataError>("it has more than the limit of {} NIfTI extensions", kMostExtensions);
    const std::string_view content = rest.take(size).substr(8);
    by_code[code].emplace_back(content.substr(0, content.find_last_not_of('\0') + 1));
  }
  for (auto& [code, contents] : by_code) {
    const Shape shape = contents.size() == 1 ? Shape() : Shape{std::ssize(contents)};
    header.attributes[fmt::format("extension_{}", code)] =
        pack_attribute(Texts{shape, std::move(contents)});
  }
}

std::optional<Placement> placement_of(const Attributes& attributes) {
  if (!attributes.contains("sform_code")) return std::nullopt;
  Placement placement{numbers_in(attributes, "affine"), numbers_in(attributes, "spacing")};
  if (placement.affine.size() != 16 || placement.spacing.empty()) return std::nullopt;
  return placement;
}

}  // namespace shardsmith::nifti
