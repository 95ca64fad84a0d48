// Finding a model's chat templates and their variables, where transformers does.

#include "base/text.h"
#include "io/folder.h"
#include "pack/kinds/text/chats.h"

namespace shardsmith {
namespace {

constexpr int64_t kLargestTemplateFile = 64 << 20;

// Empty if there is no such file.
std::string read_template_file(const std::string& path) {
  if (!io::exists(path)) return "";
  if (io::status(path).size > kLargestTemplateFile)
    fail<DataError>("{} is larger than the limit of 64 MiB", printable(path, 1000));
  std::string text = io::transcoded(io::read_file(path), path, "");
  if (!is_utf8(text)) fail<DataError>("{} is not UTF-8", printable(path, 1000));
  return text;
}

SortedJson parse_config(std::string_view text, const std::string& name) {
  check_json_depth(text);
  SortedJson config = text.empty() ? SortedJson::object() : SortedJson::parse(text, nullptr, false);
  if (!config.is_object()) fail<DataError>("{} is not a JSON object", printable(name, 1000));
  return config;
}

SortedJson read_config(const std::string& folder, std::string_view name) {
  const std::string path = io::join(folder, name);
  return parse_config(folder.empty() ? "" : read_template_file(path), path);
}

SortedJson templates_in_config(const SortedJson& config) {
  const SortedJson given = config.value("chat_template", SortedJson());
  if (given.is_string()) return {{"default", given}};
  SortedJson templates = given.is_object() ? given : SortedJson::object();
  for (const SortedJson& entry : given.is_array() ? given : SortedJson::array())
    templates[entry.at("name").get<std::string>()] = entry.at("template");
  return templates;
}

SortedJson templates_in_folder(const std::string& folder, const SortedJson& config) {
  SortedJson templates = SortedJson::object();
  if (!folder.empty()) {
    if (const std::string main = io::join(folder, "chat_template.jinja"); io::exists(main))
      templates["default"] = read_template_file(main);
    const std::string others = io::join(folder, "additional_chat_templates");
    for (const io::Entry& file : io::exists(others) ? io::list(others) : std::vector<io::Entry>()) {
      if (!file.name.ends_with(".jinja")) continue;
      templates[file.name.substr(0, file.name.rfind('.'))] =
          read_template_file(io::join(others, file.name));
    }
  }
  if (templates.empty()) templates = templates_in_config(config);
  return templates.empty() ? templates_in_config(read_config(folder, "chat_template.json"))
                           : templates;
}

bool has_jinja(std::string_view text) {
  return text.find("{{") != std::string_view::npos || text.find("{%") != std::string_view::npos;
}

SortedJson named_templates(const std::string& named, const SortedJson& own) {
  if (own.contains(named)) return {{"default", own[named]}};
  if (has_jinja(named) && is_utf8(named)) return {{"default", named}};
  if (!io::exists(named))
    fail<NotFoundError>("--chat-template: {} does not exist", printable(named, 1000));
  if (io::status(named).kind == io::Kind::kFolder)
    return templates_in_folder(named, read_config(named, "tokenizer_config.json"));
  const std::string text = read_template_file(named);
  if (extension_of(named) == "json") return templates_in_config(parse_config(text, named));
  return has_jinja(text) ? SortedJson{{"default", text}} : SortedJson::object();
}

// Such as bos_token. One that the configuration says the model lacks is null.
SortedJson token_variables(SortedJson config, const std::string& folder) {
  // Any other class has tokens of its own, which the tokenizer's usual names stand in for.
  const bool is_whole = is_one_of(config.value("tokenizer_class", ""),
                                  {"PreTrainedTokenizerFast", "TokenizersBackend"});
  if (!config.contains("added_tokens_decoder"))
    config.update(read_config(folder, "special_tokens_map.json"));
  for (const char* const key : {"model_specific_special_tokens", "extra_special_tokens"}) {
    if (const auto more = config.value(key, SortedJson()); more.is_object()) config.update(more);
  }
  SortedJson variables = SortedJson::object();
  if (is_whole) variables = {{"bos_token", nullptr}, {"eos_token", nullptr}};
  for (const auto& [name, given] : config.items()) {
    const SortedJson token = given.is_object() ? given.value("content", SortedJson()) : given;
    if (name.ends_with("_token") && (token.is_string() || token.is_null())) variables[name] = token;
  }
  return variables;
}

SortedJson chat_config(const PackOptions& options, const Tokenizer& tokenizer) {
  const Tokenizer::Origin origin = tokenizer.origin().value_or(Tokenizer::Origin());
  const bool is_file = !origin.path.empty() && io::status(origin.path).kind != io::Kind::kFolder;
  const std::string folder = is_file ? io::parent_of(origin.path) : origin.path;
  SortedJson config = options.tokenizer_config.empty()
                          ? read_config(folder, "tokenizer_config.json")
                          : parse_config(options.tokenizer_config, "tokenizer_config");
  if (!options.tokenizer_config.empty() && config.contains("templates")) return config;

  SortedJson templates = templates_in_folder(folder, config);
  if (options.chat_template) templates = named_templates(*options.chat_template, templates);
  if (templates.empty()) {
    fail<UsageError>(
        "{} has no chat template. Name a file of one with --chat-template.",
        printable(options.chat_template.value_or(folder.empty() ? "the tokenizer" : folder), 1000));
  }
  std::vector<std::string> names;
  for (const auto& [name, text] : templates.items()) names.push_back(name);
  if (!templates.contains("default")) {
    fail<UsageError>("the model has no default chat template. Name one of {} with --chat-template.",
                     quoted_list(names));
  }
  SortedJson variables = token_variables(config, folder);
  if (origin.options.bos_token) variables["bos_token"] = *origin.options.bos_token;
  if (origin.options.eos_token) variables["eos_token"] = *origin.options.eos_token;

  // What no chat can depend on must not make an append differ.
  SortedJson used = {{"templates", SortedJson::object()}, {"variables", SortedJson::object()}};
  for (const char* const name : {"default", "tool_use"}) {
    if (!templates.contains(name)) continue;
    std::string text;
    for (const char byte : templates[name].get_ref<const std::string&>()) {
      if (byte == '\n' && text.ends_with('\r')) text.pop_back();
      text += byte;
    }
    if (text.ends_with('\n') && !text.ends_with("\n\n")) text.pop_back();
    for (const auto& [variable, token] : variables.items()) {
      if (text.find(variable) != std::string::npos) used["variables"][variable] = token;
    }
    used["templates"][name] = text;
  }
  return used;
}

}  // namespace

void find_chat_template(PackOptions& options) {
  if (!options.tokenizer) return;
  if (options.tokenizer->info().kind == "external" && options.tokenizer_json.empty()) {
    throw UsageError(
        "chats need a tokenizer's file, a model's folder or a fast tokenizer of transformers");
  }
  try {
    options.tokenizer_config = chat_config(options, *options.tokenizer).dump();
  } catch (const SortedJson::exception& error) {
    fail<DataError>("the chat template's configuration is malformed: {}", printable(error.what()));
  }
  options.chat_template = options.chat_template.value_or("default");
}

}  // namespace shardsmith
