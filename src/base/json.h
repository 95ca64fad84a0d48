#pragma once

// Whole JSON documents: manifests, receipts, tokenizers. Rows have a parser in formats/json.

#include <nlohmann/json.hpp>
#include <utility>

#include "base/json_text.h"
#include "shardsmith/error.h"

namespace shardsmith {

template <typename T, typename = void>
struct CheckedSerializer : nlohmann::adl_serializer<T> {};

/// The library would cast any number to any integer.
template <typename T>
struct CheckedSerializer<T, std::enable_if_t<std::is_integral_v<T> && (sizeof(T) > 1)>> {
  static void to_json(auto& json, T value) { nlohmann::to_json(json, value); }

  static void from_json(const auto& json, T& value) {
    const auto take = [&](auto number) {
      value = static_cast<T>(number);
      return std::in_range<T>(number);
    };
    const auto* const natural = json.template get_ptr<const uint64_t*>();
    const auto* const integer = json.template get_ptr<const int64_t*>();
    if (natural != nullptr ? take(*natural) : integer != nullptr && take(*integer)) return;
    throw nlohmann::json::type_error::create(302, "a value is not an integer that fits", nullptr);
  }
};

template <template <typename, typename, typename...> typename Map>
using JsonWith = nlohmann::basic_json<Map, std::vector, std::string, bool, int64_t, uint64_t,
                                      double, std::allocator, CheckedSerializer>;

/// Keeps its keys in the order given, and finds one by looking at each.
using Json = JsonWith<nlohmann::ordered_map>;
using SortedJson = JsonWith<std::map>;

/// Throws DataError for deep nesting, which the library would recurse into, and its own exception
/// for text that is not JSON.
template <typename Document = Json>
Document parse_json(std::string_view text) {
  check_json_depth(text);
  return Document::parse(text);
}

/// For text that says nothing if it is not JSON, or is nested too deeply.
inline Json parse_json_or_null(std::string_view text) {
  if (text.empty()) return {};
  try {
    check_json_depth(text);
  } catch (const DataError&) {
    return {};
  }
  Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) json = nullptr;
  return json;
}

/// Compact, with any bytes that are not UTF-8 replaced.
inline std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace shardsmith
