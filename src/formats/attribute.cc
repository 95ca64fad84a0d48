#include "formats/attribute.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <optional>

#include "base/hash.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/numpy/item_text.h"
#include "formats/numpy/numbers.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

using Json = nlohmann::json;

constexpr int kNumPyValue = 46;

std::string packed(const Json& value) {
  std::string bytes;
  Json::to_msgpack(value, bytes);
  return bytes;
}

Json binary(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

// The parser calls itself for each level, and a level may take just one byte.
class DepthCheck : public nlohmann::detail::json_sax_acceptor<Json> {
 public:
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser is a template.
  bool start_array(size_t /*size*/) { return ++depth_ < 100; }
  bool start_object(size_t /*size*/) { return ++depth_ < 100; }
  bool end_array() { return depth_-- > 0; }
  bool end_object() { return depth_-- > 0; }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  int depth_ = 0;
};

// Discarded if it is damaged, or has keys that are not strings.
Json parsed(std::string_view bytes) {
  DepthCheck check;
  if (!Json::sax_parse(bytes, &check, Json::input_format_t::msgpack))
    return Json::value_t::discarded;
  Json value = Json::from_msgpack(bytes);
  if (value.is_array() && !value.empty() && value[0] == "__tuple__") value.erase(0);
  return value;
}

std::string_view view_of(const Json& value) { return bytes_of(std::span(value.get_binary())); }

std::optional<TypedValues> typed_values(const Json& value) {
  if (!value.is_binary() || value.get_binary().subtype() != kNumPyValue) return std::nullopt;
  try {
    const Json parts = parsed(view_of(value));
    TypedValues values{parse_dtype(parts.at("dtype").at("str").get<std::string>()),
                       parts.at("shape"), std::string(view_of(parts.at("data")))};
    const bool whole = values.shape.size() <= kMostAxes &&
                       volume(values.shape, values.dtype.bytes) == std::ssize(values.bytes);
    if (whole) return values;
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const DataError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

template <typename T>
TypedValues numbers(char kind, const Json& list, const Shape& shape) {
  const auto values = list.get<std::vector<T>>();
  return {{kind, sizeof(T)}, shape, std::string(bytes_of(std::span(values)))};
}

}  // namespace

std::string pack_attribute(const TypedValues& values) {
  // python-blosc2 has always read plain numbers, so they are used where they lose nothing.
  const std::string code = values.dtype.text();
  const auto as = [&]<typename T>(T value) {
    values.bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  };
  if (values.shape.empty() && code == "<f8") return packed(as(double{}));
  if (values.shape.empty() && code == "<i8") return packed(as(int64_t{}));
  if (values.shape.empty() && code == "|b1") return packed(as(char{}) != 0);
  const std::string parts =
      packed({{"dtype", {{"str", code}}}, {"shape", values.shape}, {"data", binary(values.bytes)}});
  return packed(Json::binary({parts.begin(), parts.end()}, kNumPyValue));
}

std::string pack_attribute(const Texts& texts) {
  Json list = Json::array();
  for (const std::string& text : texts.texts)
    list.push_back(is_utf8(text) ? Json(text) : binary(text));
  return packed(texts.shape.empty() ? list.at(0) : list);
}

std::variant<TypedValues, Texts> unpack_attribute(std::string_view bytes) {
  const Json value = parsed(bytes);
  if (auto typed = typed_values(value)) return std::move(*typed);
  if (value.is_binary() && !value.get_binary().has_subtype() && !view_of(value).empty()) {
    return TypedValues{{'S', std::ssize(view_of(value))}, {}, std::string(view_of(value))};
  }
  const Json list = value.is_array() ? value : Json::array({value});
  const Shape shape = value.is_array() ? Shape{std::ssize(list)} : Shape();
  const auto all = [&](auto test) { return std::ranges::all_of(list, test); };
  const auto is_int64 = [](const Json& item) {
    return item.is_number_integer() &&
           (!item.is_number_unsigned() || item.get<uint64_t>() <= INT64_MAX);
  };
  if (all(is_int64)) return numbers<int64_t>('i', list, shape);
  if (all(&Json::is_number_unsigned)) return numbers<uint64_t>('u', list, shape);
  if (all(&Json::is_number)) return numbers<double>('f', list, shape);
  if (all(&Json::is_boolean)) return numbers<uint8_t>('b', list, shape);
  if (all(&Json::is_string)) return Texts{shape, list};
  return Texts{{}, {attribute_json(bytes)}};
}

std::vector<double> numbers_of(const TypedValues& values) {
  if (!is_real_number(values.dtype) || values.dtype.kind == 'b') return {};
  std::vector<double> all(values.bytes.size() / values.dtype.bytes);
  cast_items(values.bytes, values.dtype, {'f', 8}, reinterpret_cast<char*>(all.data()));
  return all;
}

std::vector<double> numbers_in(const std::map<std::string, std::string>& attributes,
                               const std::string& name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return {};
  const auto value = unpack_attribute(found->second);
  const auto* const typed = std::get_if<TypedValues>(&value);
  return typed != nullptr ? numbers_of(*typed) : std::vector<double>();
}

std::string attribute_json(std::string_view bytes) {
  const Json value = parsed(bytes);
  std::string text;
  if (const auto typed = typed_values(value)) {
    append_items(text, typed->dtype, typed->shape, typed->bytes.data());
  } else if (value.is_binary() || value.is_discarded()) {
    append_json_string(text, value.is_binary() ? view_of(value) : bytes);
  } else {
    text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return text;
}

}  // namespace shardsmith
