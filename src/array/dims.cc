#include "array/store.h"
#include "formats/attribute.h"

namespace shardsmith {

Dims ArrayStore::dims() const {
  const Attributes all = attributes();
  const auto found = all.find(kDimsAttribute);
  if (found == all.end()) return {};
  const auto value = unpack_attribute(found->second);
  const auto* const names = std::get_if<Texts>(&value);
  const bool fits = names != nullptr && names->shape == Shape{std::ssize(shape)};
  return fits ? names->texts : Dims();
}

Attributes with_dims(Attributes attributes, const Dims& dims) {
  if (!dims.empty()) attributes[kDimsAttribute] = pack_attribute(Texts{{std::ssize(dims)}, dims});
  return attributes;
}

}  // namespace shardsmith
