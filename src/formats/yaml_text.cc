#include "formats/yaml_text.h"

#include <yaml-cpp/yaml.h>

#include <bit>
#include <utility>

#include "base/fail.h"
#include "base/json_text.h"
#include "base/text.h"

namespace shardsmith {
namespace {

constexpr size_t kLargestYaml = 64 << 20;
// The tags that yaml-cpp gives to a scalar without one.
constexpr std::string_view kPlainTag = "?";
constexpr std::string_view kQuotedTag = "!";

// yaml-cpp reads the escapes \N and \_ as the single bytes 85 and A0, which are not UTF-8.
std::string scalar_as_utf8(std::string_view scalar) {
  std::string text;
  int continuations = 0;
  for (const char c : scalar) {
    const int ones = std::countl_one(static_cast<unsigned char>(c));
    if (continuations <= 0 && (c == '\x85' || c == '\xA0')) text += '\xC2';
    continuations = ones == 1 ? continuations - 1 : ones - 1;
    text += c;
  }
  return text;
}

std::string yaml_scalar(const YAML::Node& node) {
  if (!node.IsScalar()) return "null";
  const std::string& tag = node.Tag();
  if (tag == kPlainTag && node.Scalar().find('\n') == std::string::npos) return node.Scalar();
  std::string text = tag.size() > 1 ? "!<" + tag + "> " : "";
  append_json_string(text, scalar_as_utf8(node.Scalar()));
  return with_unicode_escapes(text);
}

// Continues a line that is `depth` levels in, after a colon if `is_value`.
void append_yaml(std::string& text, const YAML::Node& node, int depth, bool is_value) {
  if (depth > kDeepestDocument || text.size() > kLargestYaml) {
    throw DataError("its YAML is too deep or too large once its aliases are written out");
  }
  if (node.size() == 0) {
    text += is_value ? " " : "";
    text += node.IsMap() ? "{}" : (node.IsSequence() ? "[]" : yaml_scalar(node));
    text += '\n';
    return;
  }
  const std::string indent(size_t{2} * depth, ' ');
  if (is_value) text += '\n';
  for (const auto& item : node) {
    if (std::exchange(is_value, true)) text += indent;
    if (node.IsSequence()) {
      append_yaml(text += "- ", item, depth + 1, false);
      continue;
    }
    if (item.first.IsScalar() && item.first.Scalar().size() < 100) {
      text += yaml_scalar(item.first);
    } else {
      append_yaml(text += "? ", item.first, depth + 1, false);
      text += indent;
    }
    append_yaml(text += ':', item.second, depth + 1, true);
  }
}

}  // namespace

std::string yaml_text(const YAML::Node& node) {
  std::string text;
  append_yaml(text, node, 0, false);
  return text;
}

YAML::Node yaml_string(std::string_view text) {
  YAML::Node node{std::string(text)};
  node.SetTag(std::string(kQuotedTag));
  return node;
}

}  // namespace shardsmith
