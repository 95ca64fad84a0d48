#pragma once

// Chats: the template is found here and rendered by Jinja2, in Python processes.

#include <array>
#include <optional>

#include "base/object_pool.h"
#include "formats/json/json_tokens.h"
#include "io/child_process.h"
#include "pack/kinds/text/text.h"
#include "tokenizer/markup.h"

namespace shardsmith {

/// The columns that a template gets beside the messages.
constexpr std::array<std::string_view, 2> kChatArguments = {"tools", "chat_template_kwargs"};

/// Replaces `tokenizer_config` by all that decides how chats are rendered: a JSON object of
/// "templates" and "variables", each by name. Throws UsageError, NotFoundError and DataError.
void find_chat_template(PackOptions& options);

/// Returns the day that strftime_now tells of, if the template asks. For a plan it also tries the
/// template, and throws as a ChatRenderer does.
std::string survey_chats(const PackOptions& options, Warnings& warnings);

std::unique_ptr<Recipe> chat_recipe(const RecipeContext& context, Tokenizer tokenizer);

/// Appends a cell as compact JSON. Text is taken to be JSON already, and a struct's null fields to
/// be absent. Throws BadJson.
void append_chat_json(std::string& json, const arrow::ArrayData& column, int64_t row,
                      JsonTokenizer& parser);

/// A list of structs, from a column of JSON lists of objects. Their members that are lists or
/// objects stay JSON, and get `_json` after their name. Throws JsonConflict.
DataPtr messages_from_json(const arrow::ArrayData& texts);

struct RenderedChats {
  std::string texts;
  /// Each with its part of `texts`, unless it is rejected.
  struct Chat {
    tokenizer::MarkedText marked;
    std::optional<Reject> reject;
  };
  std::vector<Chat> chats;
  Tallies tallies;
};

/// Thread-safe: each call has a process to itself. python/_shardsmith_chats has the protocol.
class ChatRenderer {
 public:
  ChatRenderer(const PackOptions& options, std::string_view day, Warnings& warnings);

  /// The native tokenizer, also where the options' is not.
  const Tokenizer& tokenizer() const { return tokenizer_; }
  /// `lines` has a JSON object for each chat. Throws UsageError if Python or the template cannot be
  /// used, and DataError if the template runs away.
  void render(std::string_view lines, RenderedChats& result) const;

 private:
  struct Worker {
    std::unique_ptr<io::ChildProcess> process;
    static void trim() {}
  };
  std::unique_ptr<io::ChildProcess> start() const;

  Tokenizer tokenizer_;
  std::string setup_;
  Warnings& warnings_;
  mutable ObjectPool<Worker> workers_;
};

}  // namespace shardsmith
