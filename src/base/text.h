#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "shardsmith/detail/front_end.h"

namespace shardsmith {

std::string ascii_lower(std::string_view text);
std::string_view trim(std::string_view text);
/// The words of a text in lower-case ASCII.
std::vector<std::string_view> runs_of_letters(std::string_view text);
bool is_digits(std::string_view text);
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);

bool is_utf8(std::string_view text);

enum class Lines : bool { kEscaped, kKept };

/// Text that is safe in a terminal: control characters, those that set the direction of writing,
/// and bytes that are not UTF-8 are escaped, and anything past `limit` bytes is replaced by an
/// ellipsis.
std::string printable(std::string_view text, size_t limit = 200, Lines lines = Lines::kEscaped);

/// Spells the controls that JSON may leave bare (DEL, C1, and those of direction) as in `\u009b`.
/// A JSON document keeps its value.
std::string with_unicode_escapes(std::string_view text);

/// The text as one word of a POSIX shell command.
std::string shell_quoted(std::string_view text);

/// The names in quotes, with commas between.
std::string quoted_list(const std::vector<std::string>& names);

/// The form in which column names are compared: "Image Path" and "image_path" are alike.
std::string name_key(std::string_view name);

/// What follows the last dot of a path's last part, in lower case.
std::string extension_of(std::string_view path);

}  // namespace shardsmith
