#include <CLI/CLI.hpp>
#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "shardsmith/compat.h"
#include "shardsmith/detail/pack_options.h"

namespace shardsmith::cli {
namespace {

struct Call {
  std::vector<std::string> inputs;
  std::string output;
  PackArguments options;
  bool json = false;
};

// Takes values of one type, and stores what `convert` makes of them.
template <typename Given, typename Value, typename Convert>
CLI::Option* add_converted(CLI::App& command, const std::string& flag, Value* value,
                           Convert convert) {
  return command.add_option_function<Given>(flag,
                                            [=](const Given& given) { *value = convert(given); });
}

template <typename Value>
CLI::Option* add_flag(CLI::App& command, const PackOption& option, Value* value) {
  const std::string flag = (option.name == "quiet" ? "-q," : "") + option.flag();
  if constexpr (std::is_same_v<Value, bool>) {
    return command.add_flag(flag, *value);
  } else if constexpr (requires { value->begin()->second; }) {
    return add_converted<std::vector<std::string>>(command, flag, value, parse_column_types);
  } else if constexpr (requires { (*value)->emplace_back(); }) {
    return add_converted<typename Value::value_type>(command, flag, value, std::identity())
        ->delimiter(',');
  } else {
    if constexpr (std::is_same_v<Value, std::optional<int64_t>>) {
      if (option.value == "SIZE")
        return add_converted<std::string>(command, flag, value, parse_size);
    }
    return command.add_option(flag, *value)->required(std::is_same_v<Value, std::string>);
  }
}

void add_kind(CLI::App& pack, const KindSummary& kind) {
  const auto call = std::make_shared<Call>();
  const std::string name(kind.name);
  CLI::App& command = *pack.add_subcommand(name, std::string(kind.help));
  command.footer("Example: shardsmith pack " + name + " " + std::string(kind.example));
  command
      .add_option("INPUT", call->inputs, "Files, folders, globs, URLs, or - for standard input.")
      ->type_name("")
      ->required();
  command.add_option("-o,--output", call->output, "The dataset's folder.")
      ->type_name("DIR")
      ->required();
  for (const PackOption& option : pack_options()) {
    if (!option.is_for(name)) continue;
    std::string help(option.help);
    if (option.scope == PackOption::kFixed) help += " An append cannot change it.";
    if (!option.default_text.empty())
      help.append(" Default: ").append(option.default_text).append(".");
    std::visit([&](auto* value) { return add_flag(command, option, value); },
               option.member(call->options))
        ->description(help)
        ->type_name(std::string(option.value))
        ->allow_extra_args(false);
  }
  command.add_flag("--json", call->json, "Print the summary as JSON.");
  command.callback([call, name] {
    prepare_signals();
    const std::vector<Input> inputs(call->inputs.begin(), call->inputs.end());
    print_summary(pack_as(name, inputs, call->output, call->options.with_tokenizer()),
                  call->options.quiet, call->json);
  });
}

void add_csv2arrow(CLI::App& app) {
  struct Arguments {
    std::string csv;
    std::string folder;
    int threads = 0;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("csv2arrow", "Pack images as HunyuanDiT's csv2arrow.py does");
  command.footer("Example: shardsmith csv2arrow captions.csv arrows 8");
  command.add_option("CSV", arguments->csv, "A list with the columns img_path and text_zh.")
      ->required();
  command.add_option("DIR", arguments->folder, "The folder for 00000.arrow and the rest.")
      ->required();
  command.add_option("POOL_NUM", arguments->threads, "The number of threads.")
      ->required()
      ->check(CLI::Range(1, 1 << 20));
  command.callback([arguments] {
    prepare_signals();
    print_summary(
        compat::make_arrow(arguments->csv, arguments->folder, {.threads = arguments->threads}),
        false, false);
  });
}

}  // namespace

void add_pack_commands(CLI::App& app) {
  CLI::App& pack = *app.add_subcommand("pack", "Pack inputs into a dataset")->require_subcommand(1);
  pack.footer("Example: shardsmith pack table rows.csv -o dataset");
  for (const KindSummary& kind : pack_kinds()) add_kind(pack, kind);

  add_worker_commands(app);
  add_csv2arrow(app);
}

}  // namespace shardsmith::cli
