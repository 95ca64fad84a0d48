#include "io/s3/settings.h"

#include <ranges>

#include "base/fail.h"
#include "io/environment.h"
#include "io/file.h"
#include "io/web/memo.h"
#include "io/web/url.h"

namespace shardsmith::io::s3 {
namespace {

Settings with_profile(Settings given, const std::string& path, const std::string& name,
                      bool ignores_endpoints) {
  ConfigFile file;
  if (local_storage().status(path).kind == Kind::kFile) file = parse_config(read_file(path));
  auto& profile =
      file[name == "default" && !file.contains("profile default") ? name : "profile " + name];
  const auto fill = [](std::string& value, const std::string& other) {
    if (value.empty()) value = other;
  };
  fill(given.endpoint, file["services " + profile["services"]]["s3.endpoint_url"]);
  fill(given.endpoint, profile["endpoint_url"]);
  if (ignores_endpoints || ascii_lower(profile["ignore_configured_endpoint_urls"]) == "true")
    given.endpoint.clear();
  given.endpoint = web::as_endpoint(given.endpoint);
  fill(given.region, profile["region"]);
  fill(given.region, "us-east-1");
  fill(given.ca_bundle, profile["ca_bundle"]);
  given.addressing_style = profile["s3.addressing_style"];
  if (web::escaped(given.region) != given.region)
    fail<UsageError>("'{}' is not the name of a region", printable(given.region));
  return given;
}

}  // namespace

ConfigFile parse_config(std::string_view text) {
  if (text.size() > 16 << 20) throw DataError("AWS's config file passes the limit of 16 MiB");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  ConfigFile file;
  auto* section = &file[""];
  std::string parent;
  size_t parents_indent = 0;
  for (const auto range : std::views::split(text, '\n')) {
    const std::string_view whole(range.begin(), range.end());
    const std::string_view line = trim(whole);
    const size_t sign = line.find_first_of("=:");
    if (line.starts_with('[')) {
      std::string title(trim(line.substr(1, line.find(']') - 1)));
      std::erase_if(title, [](char c) { return c == '"' || c == '\''; });
      const size_t space = title.find_first_of(" \t");
      if (space != std::string::npos)
        title = fmt::format("{} {}", title.substr(0, space),
                            trim(std::string_view(title).substr(space)));
      section = &file[title];
      parent.clear();
    } else if (sign != std::string_view::npos && line[0] != '#' && line[0] != ';') {
      const std::string name = ascii_lower(trim(line.substr(0, sign)));
      const std::string_view value = trim(line.substr(sign + 1));
      const auto indent = static_cast<size_t>(line.data() - whole.data());
      const bool is_nested = !parent.empty() && indent > parents_indent;
      (*section)[is_nested ? fmt::format("{}.{}", parent, name) : name] = value;
      if (is_nested) continue;
      parent = value.empty() ? name.substr(0, 100) : "";
      parents_indent = indent;
    }
  }
  return file;
}

std::shared_ptr<const Settings> Settings::current() {
  static auto* const known = new web::Memo<Settings>(64);
  const Settings given{environment({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
                       environment({"AWS_REGION", "AWS_DEFAULT_REGION"}),
                       environment({"AWS_CA_BUNDLE"})};
  const std::string path = path_in_environment({"AWS_CONFIG_FILE"}, "~/.aws/config");
  const std::string name = environment({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  const bool ignores = is_switched_on({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"});
  return known->get(
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", given.endpoint, given.region, given.ca_bundle, path,
                  name, ignores),
      [&] { return with_profile(given, path, name.empty() ? "default" : name, ignores); },
      std::chrono::minutes(1));
}

}  // namespace shardsmith::io::s3
