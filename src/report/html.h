#pragma once

// Pieces of a page. Text from a dataset can reach it only through an Html, which escapes it.

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

namespace shardsmith::report {

class Html {
 public:
  Html() = default;
  /// Plain text, in which control characters other than a line break are spelled out.
  Html(std::string_view text, size_t limit = 2000);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}

  /// Markup of our own, with a `{}` for each part. A part is a number, or becomes an Html.
  template <typename... Parts>
  static Html of(const char* pattern, const Parts&... parts) {
    Html result;
    result.markup_ = fmt::format(fmt::runtime(pattern), as_markup(parts)...);
    return result;
  }
  static Html data_url(std::string_view type, std::string_view bytes);

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  const std::string& markup() const { return markup_; }

 private:
  template <typename Part>
  static auto as_markup(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      return part;
    } else {
      return Html(part).markup_;
    }
  }

  std::string markup_;
};

/// A heading that starts with `#` is that of a column of numbers.
Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows);
Html section(std::string_view title, const Html& contents);
Html note(const Html& text);
/// A bar that fills this share of its cell.
Html share_bar(double share);

Html page(const std::string& title, const Html& summary, const Html& sections);

}  // namespace shardsmith::report
