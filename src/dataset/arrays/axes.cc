#include "dataset/arrays/axes.h"

#include <algorithm>

#include "base/fail.h"
#include "base/shape.h"
#include "base/text.h"

namespace shardsmith {
namespace {

bool goes_by_names_of(const NamedShape& array, const NamedShape& fullest) {
  return array.shape.size() < fullest.shape.size() && !array.dims.empty() &&
         std::ranges::all_of(
             array.dims,
             [&](const std::string& dim) {
               return !dim.empty() && std::ranges::count(fullest.dims, dim) == 1;
             });
}

[[noreturn]] void fail_unknown_axis(std::span<const NamedShape> arrays, const AxisName& axis) {
  const auto* const name = std::get_if<std::string>(&axis);
  if (name == nullptr) fail<UsageError>("no array has an axis {}", axis_text(axis));
  std::vector<std::string> names;
  for (const NamedShape& array : arrays) {
    for (const std::string& dim : array.dims) {
      if (!dim.empty() && std::ranges::count(names, dim) == 0) names.push_back(dim);
    }
  }
  fail<UsageError>("no array has an axis {}.{} {}", axis_text(axis), did_you_mean(*name, names),
                   names.empty() ? "Their axes have no names, so give numbers."
                                 : "Their axes are " + quoted_list(names) + ".");
}

}  // namespace

std::string axis_text(const AxisName& axis) {
  const auto* const name = std::get_if<std::string>(&axis);
  return name != nullptr ? "'" + printable(*name) + "'" : std::to_string(std::get<int64_t>(axis));
}

int find_axis(const NamedShape& array, const AxisName& axis) {
  if (const auto* const number = std::get_if<int64_t>(&axis)) {
    const int64_t rank = std::ssize(array.shape);
    const bool exists = *number >= -rank && *number < rank;
    return exists ? static_cast<int>((*number + rank) % rank) : -1;
  }
  const auto& name = std::get<std::string>(axis);
  const auto count = name.empty() ? 0 : std::ranges::count(array.dims, name);
  if (count > 1) {
    fail<UsageError>("'{}' has two axes called {}, so give a number", printable(array.name),
                     axis_text(axis));
  }
  return count == 0 ? -1
                    : static_cast<int>(std::ranges::find(array.dims, name) - array.dims.begin());
}

SharedAxis find_shared_axis(std::span<const NamedShape> arrays, const AxisName& axis,
                            bool may_differ, Warnings& warnings) {
  const NamedShape* fullest = nullptr;
  for (const NamedShape& array : arrays) {
    if (find_axis(array, axis) >= 0 && (!fullest || array.shape.size() > fullest->shape.size()))
      fullest = &array;
  }
  if (fullest == nullptr) fail_unknown_axis(arrays, axis);
  const int own = find_axis(*fullest, axis);
  const bool is_name = std::holds_alternative<std::string>(axis);
  SharedAxis shared{.length = fullest->shape[own]};
  for (const NamedShape& array : arrays) {
    const int place = shared.places.emplace_back(
        find_axis(array, goes_by_names_of(array, *fullest) ? fullest->dims[own] : axis));
    if (may_differ) continue;
    if (place >= 0 && array.shape[place] != shared.length) {
      fail<UsageError>("'{}' has the shape {} and '{}' has {}, which differ on axis {}.{}",
                       printable(fullest->name), shape_text(fullest->shape), printable(array.name),
                       shape_text(array.shape), axis_text(axis),
                       is_name || array.shape.size() == fullest->shape.size()
                           ? ""
                           : " If one lacks that axis, name the axes, or count them from the end.");
    }
    if (place < 0 && is_name && array.dims.empty() &&
        std::ranges::count(array.shape, shared.length) > 0) {
      warnings.add(fmt::format(
          "the axes of '{}' have no names, so it is not cut along {}, though it has an axis of "
          "that length. Give it names, or give the axes as numbers.",
          printable(array.name), axis_text(axis)));
    }
  }
  return shared;
}

void require_distinct_axes(std::span<const SharedAxis> axes) {
  for (size_t i = 0; i < axes.size(); ++i) {
    for (size_t other = 0; other < i; ++other) {
      for (size_t k = 0; k < axes[i].places.size(); ++k) {
        if (axes[i].places[k] >= 0 && axes[i].places[k] == axes[other].places[k])
          throw UsageError("an axis is given twice");
      }
    }
  }
}

}  // namespace shardsmith
