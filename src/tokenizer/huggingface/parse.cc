#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "tokenizer/huggingface/file.h"

namespace shardsmith::tokenizer {
namespace {

// As serde_json reads a number: the digits that fit in 64 bits, times or over a power of ten.
double read_roughly(std::string_view literal, double exact) {
  constexpr int kLargestPower = 308;
  static const auto powers = [] {
    std::array<double, kLargestPower + 1> result{};
    for (size_t i = 0; i < result.size(); ++i) {
      const std::string power = fmt::format("1e{}", i);
      std::from_chars(power.data(), power.data() + power.size(), result[i]);
    }
    return result;
  }();
  const size_t end = std::min(literal.find('e'), literal.find('E'));
  int64_t exponent = 0;
  if (end != std::string_view::npos) {
    int written = 0;
    std::from_chars(&literal[end + (literal[end + 1] == '+' ? 2 : 1)], literal.end(), written);
    exponent = written;
  }
  uint64_t digits = 0;
  bool is_full = false;
  bool in_fraction = false;
  for (const char c : literal.substr(0, end)) {
    if (c < '0' || c > '9') {
      in_fraction = c != '-';
      continue;
    }
    is_full = is_full || digits > (UINT64_MAX - (c - '0')) / 10;
    if (!is_full) digits = (digits * 10) + (c - '0');
    exponent += int{is_full} - int{in_fraction};
  }
  if (exact == 0 || std::abs(exponent) > kLargestPower) return exact;
  const auto whole = static_cast<double>(digits);
  const double value = exponent < 0 ? whole / powers[-exponent] : whole * powers[exponent];
  return std::isfinite(value) ? std::copysign(value, exact) : exact;
}

// The library's own builder does not show how a number was spelled.
class DocumentBuilder {
 public:
  Json document;

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Json::binary_t& /*value*/) { return false; }

  // tokenizers reads the file, writes it in its newest form, and reads that.
  bool number_float(double exact, const std::string& literal) {
    const double first = read_roughly(literal, exact);
    std::array<char, 32> text;
    const char* const end =
        std::to_chars(text.begin(), text.end(), first, std::chars_format::scientific).ptr;
    return add(read_roughly({text.data(), end}, first));
  }

  bool start_object(size_t /*size*/) { return open(Json::object()); }
  bool start_array(size_t /*size*/) { return open(Json::array()); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool key(const std::string& name) {
    next_ = &(*open_.back())[name];
    return true;
  }

  template <typename Exception>
  bool parse_error(size_t /*place*/, const std::string& /*token*/, const Exception& error) {
    throw error;
  }

 private:
  bool add(Json value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }
  bool open(Json empty) {
    add(std::move(empty));
    open_.push_back(next_);
    return true;
  }

  Json* next_ = &document;
  std::vector<Json*> open_;
};

}  // namespace

Json parse_tokenizer_json(std::string_view text) {
  check_json_depth(text);
  DocumentBuilder builder;
  Json::sax_parse(text, &builder);
  return std::move(builder.document);
}

}  // namespace shardsmith::tokenizer
