#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <atomic>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/text.h"
#include "base/units.h"
#include "io/folder.h"
#include "pack/kinds/text/chats.h"

namespace shardsmith {
namespace {

constexpr int kChatProtocol = 1;

struct ChatPython {
  std::string program;
  std::vector<std::string> module_path;
  bool operator==(const ChatPython&) const = default;
};

// It is never freed, so that reading needs no lock that a fork could catch held.
std::atomic<const ChatPython*> chat_python;

// The command lies in PREFIX/lib/python3.X/site-packages/shardsmith, if pip installed it.
std::string find_python() {
  if (const char* const named = std::getenv("SHARDSMITH_PYTHON"); named != nullptr && *named != 0)
    return named;
  std::error_code ignored;
  const auto own = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const std::string beside = (own / "../../../../bin/python3").lexically_normal();
  return own.filename() == "shardsmith" && io::exists(beside) ? beside : "python3";
}

std::vector<std::string> renderer_command() {
  const ChatPython* const lent = chat_python;
  std::vector<std::string> command = {lent != nullptr ? lent->program : find_python(), "-c",
                                      "import sys\n"
                                      "sys.path[:] = sys.argv[1:] or filter(None, sys.path)\n"
                                      "try: from _shardsmith_chats.serve import main\n"
                                      "except ImportError: sys.exit(1)\n"
                                      "main()"};
  if (lent != nullptr) std::ranges::copy(lent->module_path, std::back_inserter(command));
  return command;
}

Tokenizer native_tokenizer(const PackOptions& options) {
  const Tokenizer& given = options.tokenizer.value();  // NOLINT(bugprone-unchecked-optional-access)
  if (given.info().kind != "external") return given;
  return Tokenizer::from_bytes(options.tokenizer_json,
                               {.parse_special = given.info().parse_special});
}

std::string today() {
  const char* const fixed = std::getenv("SOURCE_DATE_EPOCH");
  const auto seconds = parse_number<uint32_t>(fixed != nullptr ? fixed : "");
  return fmt::format(
      "{:%F}", seconds ? fmt::gmtime(std::time_t{*seconds}) : fmt::localtime(std::time(nullptr)));
}

[[noreturn]] void fail_runaway() {
  throw DataError(
      "the process that renders the chat template has ended. A template may take 20 seconds and "
      "2 GiB for a chat.");
}

}  // namespace

void set_chat_python(const std::string& program, const std::vector<std::string>& module_path) {
  ChatPython python{program, module_path};
  if (const ChatPython* const known = chat_python; known == nullptr || *known != python)
    chat_python = new ChatPython(std::move(python));
}

std::string survey_chats(const PackOptions& options, Warnings& warnings) {
  const bool asks = options.tokenizer_config.find("strftime_now") != std::string::npos;
  std::string day = asks ? today() : "";
  // Any other pack finds out with its first rows.
  if (RenderedChats none; options.plan_only) ChatRenderer(options, day, warnings).render("", none);
  return day;
}

ChatRenderer::ChatRenderer(const PackOptions& options, std::string_view day, Warnings& warnings)
    : tokenizer_(native_tokenizer(options)), warnings_(warnings) {
  Json setup = Json::parse(options.tokenizer_config);
  setup["protocol"] = kChatProtocol;
  setup["day"] = day;
  setup["special"] = setup["added"] = Json::array();
  const TokenizerInfo& info = tokenizer_.info();
  for (const tokenizer::AddedToken& token : tokenizer::added_tokens_of(tokenizer_)) {
    // A token that is matched after normalization may have gained a space.
    std::string_view text = trim(token.text);
    if (text.starts_with("\u2581<")) text.remove_prefix(3);
    if (text.empty()) continue;
    setup[token.is_plain_text ? "special" : "added"].push_back(text);
    for (const auto& [name, id] : {std::pair("bos_token", info.bos_id),
                                   {"eos_token", info.eos_id},
                                   {"pad_token", info.pad_id},
                                   {"unk_token", info.unk_id}}) {
      if (id == token.id) setup["variables"].emplace(name, text);
    }
  }
  setup_ = dump(setup);
}

std::unique_ptr<io::ChildProcess> ChatRenderer::start() const {
  const std::vector<std::string> command = renderer_command();
  std::unique_ptr<io::ChildProcess> process = io::ChildProcess::start(command);
  if (!process || !process->receive()) {
    fail<UsageError>(
        "chats are rendered by shardsmith's Python package and Jinja2, which {} cannot import. Run "
        "`pip install shardsmith`, or name a Python that has them in SHARDSMITH_PYTHON.",
        printable(command[0], 1000));
  }
  process->send(setup_);
  const std::optional<std::string> answer = process->receive();
  if (!answer) fail_runaway();
  const Json result = Json::parse(*answer);
  if (result.contains("error"))
    throw UsageError(printable(result["error"].get<std::string>(), 1000));
  for (const Json& warning : result.at("warnings")) warnings_.add(warning);
  return process;
}

void ChatRenderer::render(std::string_view lines, RenderedChats& result) const {
  const ObjectPool<Worker>::Loan loan(workers_);
  // One that fails or is interrupted midway is ended, rather than used again.
  std::unique_ptr<io::ChildProcess> process = std::move((*loan).process);
  if (!process) process = start();
  process->send(lines);
  const std::optional<std::string> head = process->receive();
  std::optional<std::string> texts = process->receive();
  if (!head || !texts) fail_runaway();
  (*loan).process = std::move(process);

  result.texts = std::move(*texts);
  const Json answer = Json::parse(*head);
  answer.at("tallies").get_to(result.tallies);
  std::string_view rest = result.texts;
  for (const Json& entry : answer.at("chats")) {
    RenderedChats::Chat& chat = result.chats.emplace_back();
    if (entry[0].is_string()) {
      const bool is_own = entry[0] == "malformed";
      const char* const other = entry[0] == "template" ? "refused by the template" : "no loss mask";
      chat.reject = {.kind = is_own ? "malformed" : other, .reason = entry[1]};
    } else {
      chat.marked = {rest.substr(0, entry[0]), entry[1], entry[2]};
      rest.remove_prefix(chat.marked.text.size());
    }
  }
}

}  // namespace shardsmith
