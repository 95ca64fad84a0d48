#include "formats/hdf5/metadata/datatype.h"

#include <limits>

#include "base/fail.h"
#include "base/json_text.h"

namespace shardsmith::hdf5 {
namespace {

// Those of NumPy's float of this size, if it has one.
std::optional<BitFields> usual_float_bits(int64_t bytes) {
  const auto fields = [](uint64_t exponent, uint64_t mantissa, bool implies_one = true) {
    return BitFields{.precision = 1 + exponent + mantissa,
                     .sign_at = exponent + mantissa,
                     .exponent_at = mantissa,
                     .exponent_bits = exponent,
                     .mantissa_bits = mantissa,
                     .bias = (uint64_t{1} << (exponent - 1)) - 1,
                     .implies_leading_one = implies_one};
  };
  if (bytes == 2) return fields(5, 10);
  if (bytes == 4) return fields(8, 23);
  if (bytes == 8) return fields(11, 52);
  if (bytes != 16) return std::nullopt;
  return std::numeric_limits<long double>::digits == 64 ? fields(15, 64, false) : fields(15, 112);
}

// Reads one type, which may hold others.
class TypeReader {
 public:
  TypeReader(Cursor& message, int depth) : message_(message), depth_(depth) {
    if (depth > Datatype::kDeepest)
      fail<DataError>("its type is nested more than {} deep", Datatype::kDeepest);
    const uint64_t first = message.byte();
    version_ = first >> 4;
    if (version_ < 1 || version_ > 5) unknown_version("a type", version_);
    expect((first & 0xF) <= Datatype::kComplex);
    type_.type_class = static_cast<Datatype::Class>(first & 0xF);
    flags_ = message.number(3);
    dtype().bytes = bytes_ = static_cast<int64_t>(message.number(4));
  }

  Datatype read() && {
    read_class();
    expect(bytes_ > 0 && type_.item.bytes() == bytes_);
    return std::move(type_);
  }

 private:
  Dtype& dtype() { return type_.item.type; }

  void read_class() {
    switch (type_.type_class) {
      case Datatype::kInteger:
      case Datatype::kBitfield:
        return read_integer();
      case Datatype::kFloat:
        return read_float();
      case Datatype::kString:
        dtype().kind = 'S';
        type_.padding = static_cast<Datatype::StringPadding>(flags_ & 0xF);
        return;
      case Datatype::kOpaque:
        return read_opaque();
      case Datatype::kCompound:
        return read_compound();
      case Datatype::kEnum:
        return read_enum();
      case Datatype::kArray:
        return read_array();
      case Datatype::kComplex:
        return read_complex();
      case Datatype::kList:
        type_.element_class = inner().type_class;
        if ((flags_ & 0xF) == 1) type_.type_class = Datatype::kText;
        return lack((flags_ & 0xF) == 1 ? "variable-length strings" : "variable-length lists");
      case Datatype::kReference:
        return lack("references");
      default:
        message_.take(2);
        lack("values of HDF5's time class");
    }
  }

  void lack(std::string_view values) {
    type_.problem = fmt::format("it holds {}, which have no dtype of a fixed size", values);
  }

  Datatype inner() {
    Datatype type = TypeReader(message_, depth_ + 1).read();
    type_.is_exact = type_.is_exact && type.is_exact;
    if (type_.problem.empty()) type_.problem = type.problem;
    return type;
  }

  std::string_view member_name() {
    const std::string_view name = message_.text();
    if (version_ < 3) message_.take(padded_to_8(name.size() + 1) - name.size() - 1);
    return name;
  }

  void read_number(char kind) {
    dtype() = {kind, bytes_, (flags_ & 1) != 0};
    BitFields& bits = type_.bits;
    bits.offset = message_.number(2);
    bits.precision = message_.number(2);
    expect(bits.precision > 0 && bits.offset + bits.precision <= uint64_t{8} * bytes_);
  }

  void read_integer() {
    const bool is_bitfield = type_.type_class == Datatype::kBitfield;
    read_number(!is_bitfield && (flags_ & 8) != 0 ? 'i' : 'u');
    type_.is_exact = bytes_ <= 8 && std::has_single_bit<uint64_t>(bytes_) &&
                     (is_bitfield || type_.bits.precision == uint64_t{8} * bytes_);
  }

  void read_float() {
    read_number('f');
    BitFields& bits = type_.bits;
    bits.sign_at = flags_ >> 8 & 0xFF;
    for (uint64_t* const field :
         {&bits.exponent_at, &bits.exponent_bits, &bits.mantissa_at, &bits.mantissa_bits}) {
      *field = message_.byte();
    }
    bits.bias = message_.number(4);
    bits.implies_leading_one = (flags_ >> 4 & 3) == 2;
    bits.has_vax_order = version_ >= 3 && (flags_ & 0x40) != 0;
    const uint64_t all = uint64_t{8} * bytes_;
    expect(bits.exponent_bits > 0 && bits.mantissa_bits > 0 && bits.sign_at < all &&
           bits.exponent_at + bits.exponent_bits <= all &&
           bits.mantissa_at + bits.mantissa_bits <= all);
    type_.is_exact = bits == usual_float_bits(bytes_);
  }

  void read_opaque() {
    std::string_view tag = message_.take(flags_ & 0xFF);
    tag = tag.substr(0, tag.find('\0'));
    if (!tag.starts_with(kNumPyTag)) return;
    try {
      const Dtype named = parse_dtype(tag.substr(kNumPyTag.size()));
      if (named.bytes != bytes_) throw DataError("its opaque type names a dtype of another size");
      dtype() = named;
    } catch (const DataError& error) {
      type_.problem = error.what();
    }
  }

  void read_compound() {
    std::vector<Dtype::Field>& fields = dtype().fields;
    for (uint64_t left = flags_ & 0xFFFF; left > 0; --left) {
      std::string name = as_utf8(member_name());
      const uint64_t offset = message_.number(version_ < 3 ? 4 : width_for(bytes_));
      Shape shape;
      if (version_ == 1) {
        Cursor axes = message_.part(28);
        const uint64_t rank = axes.byte();
        axes.take(11);
        shape = extents_from(axes, rank);
      }
      Dtype::Field& field = fields.emplace_back(inner().item);
      field.name = std::move(name);
      field.offset = static_cast<int64_t>(offset);
      field.shape.insert(field.shape.begin(), shape.begin(), shape.end());
    }
    if (fields.size() == 2 && fields[0].name == "r" && fields[1].name == "i") join_complex();
  }

  void read_complex() {
    constexpr uint64_t kRealAndImaginary = 1;
    expect(flags_ == kRealAndImaginary);
    const Dtype part = inner().item.type;
    dtype().fields = {{"r", 0, part}, {"i", part.bytes, part}};
    join_complex();
  }

  void join_complex() {
    const Dtype::Field& real = dtype().fields[0];
    if (real.type.kind == 'f' && real.type.text() == dtype().fields[1].type.text() &&
        real.type.bytes >= 4 && real.offset == 0 && bytes_ == 2 * real.type.bytes) {
      dtype() = {'c', bytes_, real.type.big_endian};
    }
  }

  void read_enum() {
    type_.item = inner().item;
    const uint64_t count = flags_ & 0xFFFF;
    bool is_bool = bytes_ == 1 && count == 2;
    for (uint64_t i = 0; i < count; ++i) is_bool &= member_name() == (i == 0 ? "FALSE" : "TRUE");
    message_.take(count * bytes_);
    if (is_bool) dtype() = {'b', 1};
  }

  void read_array() {
    const uint64_t rank = message_.byte();
    if (version_ < 3) message_.take(3);
    const Shape shape = extents_from(message_, rank);
    if (version_ < 3) message_.take(4 * rank);
    type_.item = inner().item;
    type_.item.shape.insert(type_.item.shape.begin(), shape.begin(), shape.end());
  }

  static Shape extents_from(Cursor& fields, uint64_t rank) {
    Shape shape(rank);
    for (int64_t& extent : shape) extent = static_cast<int64_t>(fields.number(4));
    return shape;
  }

  Cursor& message_;
  int depth_;
  uint64_t version_;
  uint64_t flags_;
  int64_t bytes_;
  Datatype type_;
};

}  // namespace

Datatype read_datatype(Cursor message) { return TypeReader(message, 0).read(); }

Dataspace read_dataspace(Cursor message) {
  constexpr uint64_t kNull = 2;
  const bool is_old = message.version("a dataspace", 1, 2) == 1;
  const uint64_t rank = message.byte();
  const bool has_limits = (message.byte() & 1) != 0;
  Dataspace space{message.number(is_old ? 5 : 1) == kNull && !is_old, Shape(rank)};
  expect(rank <= 32);
  for (int64_t& extent : space.shape) extent = static_cast<int64_t>(message.length());
  for (const int64_t extent : space.shape) {
    space.limits.push_back(has_limits ? message.limit() : extent);
    expect(extent >= 0 && static_cast<uint64_t>(extent) <= space.limits.back());
  }
  return space;
}

}  // namespace shardsmith::hdf5
