#include "formats/json/json_columns.h"

#include <array>
#include <bit>
#include <bitset>
#include <map>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "columns/builders.h"

namespace shardsmith {
namespace {

using Kind = JsonToken::Kind;

// Numbers are int64 until one needs uint64 or float64, which must then hold them all exactly.
class Numbers {
 public:
  void append_null() {
    validity_.append(false);
    bits_.push_back(0);
  }

  void append(std::string_view text) {
    constexpr int64_t kExact = int64_t{1} << 53;
    if (const auto integer = parse_number<int64_t>(text)) {
      negative_ = negative_ || *integer < 0;
      inexact_ = inexact_ || *integer > kExact || *integer < -kExact;
      bits_.push_back(floats_ ? std::bit_cast<int64_t>(static_cast<double>(*integer)) : *integer);
    } else if (const auto large = parse_number<uint64_t>(text)) {
      unsigned_ = inexact_ = true;
      bits_.push_back(static_cast<int64_t>(*large));
    } else {
      const auto real = parse_number<double>(text);
      if (!real || is_digits(text.substr(1))) {
        fail<JsonConflict>("no number type holds {}", printable(text, 60));
      }
      if (!std::exchange(floats_, true)) {
        for (int64_t& bits : bits_) bits = std::bit_cast<int64_t>(static_cast<double>(bits));
      }
      bits_.push_back(std::bit_cast<int64_t>(*real));
    }
    validity_.append(true);
    if ((floats_ && inexact_) || (unsigned_ && negative_)) {
      fail<JsonConflict>("no number type holds both {} and the numbers before it exactly",
                         printable(text, 60));
    }
  }

  DataPtr finish() {
    const TypePtr& integers = unsigned_ ? arrow::uint64() : arrow::int64();
    return validity_.finish(floats_ ? arrow::float64() : integers,
                            {arrow::Buffer::FromVector(std::move(bits_))});
  }

 private:
  Validity validity_;
  std::vector<int64_t> bits_;
  bool negative_ = false;
  bool inexact_ = false;
  bool unsigned_ = false;
  bool floats_ = false;
};

}  // namespace

class JsonColumns::Column {
 public:
  Column(JsonColumns& owner, std::string_view name, bool as_text)
      : owner_(owner), name_(name), shape_(as_text ? kString : kNothing), as_text_(as_text) {}

  // Returns the token after the value.
  const JsonToken* append(const JsonToken* token) {
    if (token->kind == Kind::kNull) {
      pad_to(length_ + 1);
      return token + 1;
    }
    if (as_text_ && token->kind != Kind::kString) {
      std::string json;
      token = append_json(json, token);
      strings_.append(json);
      ++length_;
      return token;
    }
    become(shape_of(token->kind));
    if (shape_ == kBoolean) booleans_.append(token->kind == Kind::kTrue);
    if (shape_ == kNumber) numbers_.append(token->text);
    if (shape_ == kString) strings_.append(token->text);
    if (shape_ == kList) token = append_elements(token + 1);
    if (shape_ == kObject) token = append_fields(token + 1);
    ++length_;
    return token + 1;
  }

  DataPtr finish() {
    arrow::FieldVector fields;
    std::vector<DataPtr> children;
    for (const auto& child : children_) {
      if (shape_ == kObject) child->pad_to(length_);
      children.push_back(child->finish());
      fields.push_back(arrow::field(child->name_, children.back()->type));
    }
    if (shape_ == kBoolean) return booleans_.finish();
    if (shape_ == kNumber) return numbers_.finish();
    if (shape_ == kString) return strings_.finish();
    if (shape_ == kList) return lists_.finish(arrow::list(fields[0]), children[0]);
    if (shape_ == kObject) return objects_.finish(arrow::struct_(fields), {}, std::move(children));
    return arrow::ArrayData::Make(arrow::null(), length_, {nullptr}, length_);
  }

 private:
  enum Shape : uint8_t { kNothing, kBoolean, kNumber, kString, kList, kObject };

  static Shape shape_of(Kind kind) {
    if (kind == Kind::kNumber) return kNumber;
    if (kind == Kind::kString) return kString;
    if (kind == Kind::kArray) return kList;
    return kind == Kind::kObject ? kObject : kBoolean;
  }

  void become(Shape shape) {
    if (shape == shape_) return;
    constexpr std::array kNames = {"", "a boolean", "a number", "a string", "a list", "an object"};
    if (shape_ != kNothing) {
      fail<JsonConflict>("it has {} where it had {} before", kNames[shape], kNames[shape_]);
    }
    shape_ = shape;
    if (shape == kList) children_.push_back(std::make_unique<Column>(owner_, "item", false));
    pad_to(std::exchange(length_, 0));
  }

  void pad_to(int64_t length) {
    if (owner_.types_only_) length_ = length;
    for (; length_ < length; ++length_) {
      if (shape_ == kBoolean) booleans_.append_null();
      if (shape_ == kNumber) numbers_.append_null();
      if (shape_ == kString) strings_.append_null();
      if (shape_ == kList) lists_.append_null();
      if (shape_ == kObject) objects_.append(false);
    }
  }

  const JsonToken* append_elements(const JsonToken* token) {
    int64_t count = 0;
    for (; token->kind != Kind::kEnd; ++count) token = children_[0]->append(token);
    lists_.append(count);
    return token;
  }

  const JsonToken* append_fields(const JsonToken* token) {
    const bool is_root = this == owner_.root_.get();
    for (size_t position = 0; token->kind != Kind::kEnd; ++position) {
      const std::string_view key = token->text;
      try {
        const bool in_order = position < children_.size() && children_[position]->name_ == key;
        Column& field = in_order ? *children_[position] : field_named(key, is_root);
        field.pad_to(length_);
        token = field.append(token + 1);
      } catch (JsonConflict& conflict) {
        conflict.column = key;
        throw;
      }
    }
    objects_.append(true);
    return token;
  }

  Column& field_named(std::string_view key, bool is_root) {
    if (const auto known = by_name_.find(key); known != by_name_.end()) return *known->second;
    if (++owner_.fields_ > kMostJsonFields) {
      fail<JsonConflict>("there are more than {} different keys", kMostJsonFields);
    }
    children_.push_back(std::make_unique<Column>(owner_, key, is_root && owner_.as_text_(key)));
    return *(by_name_[children_.back()->name_] = children_.back().get());
  }

  JsonColumns& owner_;
  std::string name_;
  Shape shape_;
  bool as_text_;
  int64_t length_ = 0;
  BoolColumn booleans_;
  Numbers numbers_;
  BytesColumn strings_;
  ListColumn lists_;
  Validity objects_;
  std::vector<std::unique_ptr<Column>> children_;
  std::map<std::string_view, Column*> by_name_;
};

int64_t guess_key_count(std::string_view json) {
  constexpr size_t kWindow = 256;
  constexpr size_t kShare = 16;
  constexpr size_t kKeyEnd = 32;
  std::bitset<4096> seen;
  for (size_t start = 0; start < json.size(); start += kShare * kWindow) {
    const std::string_view text = json.substr(0, start + kWindow);
    for (size_t colon = start; (colon = text.find(':', colon + 1)) != std::string_view::npos;) {
      const size_t quote = text.find_last_not_of(" \t\r\n", colon - 1);
      if (quote == std::string_view::npos || text[quote] != '"') continue;
      std::string_view key =
          text.substr(quote - std::min(quote, kKeyEnd), std::min(quote, kKeyEnd));
      key.remove_prefix(key.rfind('"') + 1);
      seen.set(std::hash<std::string_view>()(key) % seen.size());
    }
  }
  return static_cast<int64_t>(std::min(kShare * seen.count(), kMostJsonFields));
}

JsonColumns::JsonColumns(std::function<bool(std::string_view)> as_text, bool types_only)
    : as_text_(std::move(as_text)),
      types_only_(types_only),
      root_(std::make_unique<Column>(*this, "", false)) {}

JsonColumns::~JsonColumns() = default;

void JsonColumns::append(std::span<const JsonToken> object) { root_->append(object.data()); }

BatchPtr JsonColumns::finish() {
  const DataPtr rows = root_->finish();
  return arrow::RecordBatch::Make(arrow::schema(rows->type->fields()), rows->length,
                                  rows->child_data);
}

}  // namespace shardsmith
