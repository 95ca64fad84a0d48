#pragma once

// The kinds of pack and their options, from which the command's flags, Python's keywords and the
// reference are made. It is not installed, and may change.

#include <span>
#include <string_view>
#include <variant>

#include "shardsmith/pack.h"

namespace shardsmith {

/// The options as a front end collects them, before the tokenizer's file is read.
struct PackArguments : PackOptions {
  Tokenizer::Origin tokenizer_file;

  /// Reads that file, if there is one and no tokenizer yet.
  PackOptions with_tokenizer() const {
    PackOptions options = *this;
    if (!tokenizer && !tokenizer_file.path.empty())
      options.tokenizer.emplace(tokenizer_file.path, tokenizer_file.options);
    return options;
  }
};

using OptionValue =
    std::variant<bool*, int*, std::string*, std::optional<std::string>*, std::optional<int>*,
                 std::optional<int64_t>*, std::optional<double>*, std::optional<Shape>*,
                 std::optional<std::vector<std::string>>*, std::vector<std::string>*,
                 std::map<std::string, std::string>*>;

struct SHARDSMITH_API PackOption {
  /// How far an option reaches. Each includes those before it.
  enum Scope : uint8_t {
    kProcess,
    /// The workers of a planned pack get it too.
    kPack,
    /// The manifest records it, and an append that leaves it out keeps it.
    kRecorded,
    /// An append may not change it.
    kFixed
  };

  std::string_view name;
  OptionValue (*member)(PackArguments&);
  /// The names of the kinds that take it, with spaces between, or nothing for all.
  std::string_view kinds;
  Scope scope;
  /// What help calls its value. A SIZE is read by parse_size.
  std::string_view value;
  std::string_view default_text;
  std::string_view help;
  /// Whether the manifest leaves it out while it is unset.
  bool is_recorded_if_set = false;

  bool is_for(std::string_view kind) const;
  /// Such as "--shard-rows".
  std::string flag() const;
};

struct KindSummary {
  std::string_view name;
  std::string_view help;
  /// What follows `shardsmith pack NAME`.
  std::string_view example;
};

SHARDSMITH_API std::span<const PackOption> pack_options();
SHARDSMITH_API std::vector<KindSummary> pack_kinds();

/// pack_table and its siblings, by the kind's name.
SHARDSMITH_API PackSummary pack_as(std::string_view kind, const std::vector<Input>& inputs,
                                   const std::string& output, const PackOptions& options);

/// The interpreter that renders this process's chats, and its sys.path. Thread-safe.
SHARDSMITH_API void set_chat_python(const std::string& program,
                                    const std::vector<std::string>& module_path);

/// Reads texts such as "zip=string". Throws UsageError.
SHARDSMITH_API std::map<std::string, std::string> parse_column_types(
    const std::vector<std::string>& pairs);

}  // namespace shardsmith
