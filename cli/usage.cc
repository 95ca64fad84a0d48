// Help with typing commands: what a mistake was meant to be, and completion for bash.

#include <CLI/CLI.hpp>
#include <algorithm>

#include "commands.h"
#include "shardsmith/detail/front_end.h"

namespace shardsmith::cli {
namespace {

std::vector<std::string> commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return names;
}

std::vector<std::string> flags_of(const CLI::App& app) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

std::string joined(const std::vector<std::string>& words, const char* between = " ") {
  std::string text;
  for (const std::string& word : words) text.append(text.empty() ? "" : between).append(word);
  return text;
}

void add_cases(const CLI::App& app, const std::string& path, std::string& script) {
  script += "    '" + path + "') commands='" + joined(commands_of(app)) + "' flags='" +
            joined(flags_of(app)) + "' ;;\n";
  for (const CLI::App* command : app.get_subcommands({})) {
    add_cases(*command, path + " " + command->get_name(), script);
  }
}

std::string bash_completion(const CLI::App& app) {
  std::string script = "_shardsmith_words() {\n  case $1 in\n";
  add_cases(app, "shardsmith", script);
  return script + R"(  esac
}

_shardsmith() {
  local path=shardsmith commands flags word words current=${COMP_WORDS[COMP_CWORD]}
  _shardsmith_words "$path"
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -n $word && " $commands " == *" $word "* ]]; then
      path+=" $word"
      _shardsmith_words "$path"
    fi
  done
  case ${COMP_WORDS[COMP_CWORD-1]} in
    --format) words='arrow parquet' ;;
    --split) words='train validation test' ;;
    --codec) words='lz4 lz4hc zstd zlib blosclz' ;;
    --sample-per) words='file folder' ;;
    *) [[ $current == -* ]] && words=$flags || words=$commands ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _shardsmith shardsmith
)";
}

}  // namespace

std::string find_mistake(const CLI::App& app, std::span<char* const> arguments) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  bool is_value = false;
  for (const std::string word : arguments) {
    const std::vector<std::string> commands = commands_of(*command);
    if (std::exchange(is_value, false)) continue;
    if (word == "--") break;
    if (word.starts_with("--")) {
      const std::string flag = word.substr(0, word.find('='));
      const CLI::Option* const option = command->get_option_no_throw(flag);
      if (option == nullptr) {
        return joined(
            {"`", path, "` has no option ", flag, ".", did_you_mean(flag, flags_of(*command))}, "");
      }
      is_value = flag == word && option->get_expected_min() > 0;
    } else if (std::ranges::count(commands, word) > 0) {
      command = command->get_subcommand(word);
      path.append(" ").append(word);
    } else if (!commands.empty() && !word.starts_with('-')) {
      return joined({"`", path, "` takes ", joined(commands, ", "), "; not '", word, "'.",
                     did_you_mean(word, commands)},
                    "");
    }
  }
  const std::string choices = joined(commands_of(*command), ", ");
  return choices.empty() ? "" : "`" + path + "` needs one of " + choices + ".";
}

void add_completion_command(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("completion", "Print a script that completes commands in bash");
  command.footer("Example: source <(shardsmith completion)");
  command.add_option("SHELL", "The shell, which must be bash. Default: bash.")
      ->check(CLI::IsMember({"bash"}));
  command.callback([&app] { print(bash_completion(app)); });
}

}  // namespace shardsmith::cli
