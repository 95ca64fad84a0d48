#include "simulation/mesh/values.h"

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"
#include "formats/numpy/dtype.h"
#include "simulation/field.h"

namespace shardsmith::mesh {
namespace {

bool is_signed_word(std::string_view dtype) { return is_one_of(dtype, {"<i4", "<i8"}); }

BufferPtr bytes_as(const Sample& sample, const StoredNode& node, const std::string& dtype) {
  BufferPtr bytes = sample.state().bytes_of(node);
  if (node.dtype == dtype) return bytes;
  if (dtype == "<f8") {
    return arrow::Buffer::FromVector(cgns::numbers_of(cgns::held_value(node.dtype, {}, bytes)));
  }
  std::vector<int64_t> wide(bytes->size() / 4);
  for (size_t i = 0; i < wide.size(); ++i) wide[i] = load<int32_t>(*bytes, i);
  return arrow::Buffer::FromVector(std::move(wide));
}

// `places` says which items of `from` to take, and null stands for the first `count`.
struct Copy {
  const uint8_t* from;
  int64_t from_stride;
  const int64_t* places;
  int64_t count;
  std::byte* to;
  int64_t to_stride;
};

template <size_t kBytes>
void run_copy(Copy copy, size_t bytes = kBytes) {
  for (int64_t i = 0; i < copy.count; ++i) {
    const int64_t place = copy.places != nullptr ? copy.places[i] : i;
    std::memcpy(copy.to + (i * copy.to_stride), copy.from + (place * copy.from_stride),
                kBytes > 0 ? kBytes : bytes);
  }
}

void copy_items(const Copy& copy, int64_t bytes) {
  if (copy.count == 0) return;
  if (copy.places == nullptr && copy.from_stride == bytes && copy.to_stride == bytes) {
    std::memcpy(copy.to, copy.from, copy.count * bytes);
  } else if (bytes == 4) {
    run_copy<4>(copy);
  } else if (bytes == 8) {
    run_copy<8>(copy);
  } else {
    run_copy<0>(copy, bytes);
  }
}

void fill_lacking(const Target& target, std::byte* to, int64_t count, int64_t components) {
  const int64_t item = parse_dtype(target.value.dtype).bytes;
  std::vector<uint8_t> filler(item);
  const float narrow = NAN;
  const double wide = NAN;
  if (!target.lacking_is_zero && target.value.dtype == "<f4")
    std::memcpy(filler.data(), &narrow, 4);
  if (!target.lacking_is_zero && target.value.dtype == "<f8") std::memcpy(filler.data(), &wide, 8);
  for (int64_t i = 0; i < components; ++i) {
    copy_items({filler.data(), 0, nullptr, count, to + (i * item), target.stride}, item);
  }
}

// The points' numbers among the array's own, which include its rind.
std::vector<int64_t> past_rind(const ZoneArray& array, const Shape& core,
                               const std::vector<int64_t>* points) {
  std::vector<int64_t> places(points != nullptr ? std::ssize(*points) : volume(core));
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    int64_t rest = points != nullptr ? (*points)[i] : i;
    for (int64_t axis = 0, stride = 1; axis < std::ssize(core); stride *= array.extents[axis++]) {
      places[i] += ((rest % core[axis]) + array.rind[axis]) * stride;
      rest /= core[axis];
    }
  }
  return places;
}

// `copy` is for the first component, but for its stride within the array, which is in Fortran
// order.
void copy_components(Copy copy, const ZoneArray& array, int64_t item) {
  Shape strides(array.item.size());
  int64_t stride = item;
  for (size_t axis = 0; axis <= strides.size(); ++axis) {
    if (axis == array.leading_axes) {
      copy.from_stride = stride;
      stride *= volume(array.extents);
    }
    if (axis < strides.size()) strides[axis] = std::exchange(stride, stride * array.item[axis]);
  }
  if (stride == 0) return;
  const uint8_t* const start = copy.from;
  Shape position(strides.size());
  do {
    copy.from = start;
    for (size_t axis = 0; axis < strides.size(); ++axis)
      copy.from += position[axis] * strides[axis];
    copy_items(copy, item);
    copy.to += item;
  } while (next_position(position, array.item));
}

}  // namespace

void PointValue::admit(const StoredNode& node, const Shape& item) {
  if (dtype.empty()) *this = {node.dtype, item};
  const auto widens = [](std::string_view type) {
    return is_one_of(type, {"<f4", "<f8", "<i4", "<i8", "<u4", "<u8"});
  };
  if (item != shape || (dtype != node.dtype && !(widens(dtype) && widens(node.dtype)))) {
    fail<DataError>("its '{}' has values of {} and shape {}, where others have {} and {}",
                    printable(node.path), printable(node.dtype), shape_text(item), printable(dtype),
                    shape_text(shape));
  }
  if (dtype != node.dtype)
    dtype = is_signed_word(dtype) && is_signed_word(node.dtype) ? "<i8" : "<f8";
}

void PointValue::admit(const Field& field) {
  for (const Field::Channel& channel : field.channels) {
    for (const ZoneArray* array : channel) {
      if (array == nullptr) continue;
      if (field.is_vector && volume(array->item) != 1) {
        fail<DataError>("its '{}' is a vector's component, and has several numbers for each point",
                        printable(array->node->path));
      }
      admit(*array->node, field.is_vector ? Shape{std::ssize(field.channels)} : array->item);
    }
  }
}

int64_t PointValue::bytes() const { return volume(shape, parse_dtype(dtype).bytes); }

void copy_points(const Mesh& mesh, const Field& field, size_t zone,
                 const std::vector<int64_t>* points, const Target& target) {
  const Shape& core = mesh.zones[zone].extents(field.location);
  const int64_t count = points != nullptr ? std::ssize(*points) : volume(core);
  const int64_t item = parse_dtype(target.value.dtype).bytes;
  const size_t step = mesh.tree.step();
  for (size_t i = 0; i < field.channels.size() && count > 0; ++i) {
    std::byte* const to = target.first + (i * item);
    const ZoneArray* const array = field.channels[i][zone];
    if (array == nullptr) {
      fill_lacking(target, to, count, field.is_vector ? 1 : volume(target.value.shape));
      continue;
    }
    const bool has_rind = array->extents != core;
    const auto moved = has_rind ? past_rind(*array, core, points) : std::vector<int64_t>();
    const std::vector<int64_t>* const places = has_rind ? &moved : points;
    if (points != nullptr)
      read_fields_ahead(mesh.tree.sample(), {&array->node, 1}, {&step, 1}, places);
    const BufferPtr bytes = bytes_as(mesh.tree.sample(), *array->node, target.value.dtype);
    copy_components(
        {bytes->data(), 0, places != nullptr ? places->data() : nullptr, count, to, target.stride},
        *array, item);
  }
}

void copy_whole(const Sample& sample, const StoredNode* node, const Target& target) {
  if (node == nullptr) return fill_lacking(target, target.first, 1, volume(target.value.shape));
  const BufferPtr bytes = bytes_as(sample, *node, target.value.dtype);
  copy_components({bytes->data(), 0, nullptr, 1, target.first, target.stride},
                  {.node = node, .item = node->shape}, parse_dtype(target.value.dtype).bytes);
}

}  // namespace shardsmith::mesh
