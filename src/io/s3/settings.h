#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace shardsmith::io::s3 {

/// Where S3 is, as the environment and the profile in AWS's config file say.
struct Settings {
  /// The file is read again after a minute.
  static std::shared_ptr<const Settings> current();

  /// Empty for Amazon's own.
  std::string endpoint;
  std::string region;
  std::string ca_bundle;
  /// "path", "virtual" or anything else, which leaves the choice to us.
  std::string addressing_style;
};

/// For each section, its values. One that is indented under `s3 =` has a name like
/// `s3.endpoint_url`.
using ConfigFile = std::map<std::string, std::map<std::string, std::string>>;

/// Lines that make no sense are passed over. Throws DataError past 16 MiB.
ConfigFile parse_config(std::string_view text);

}  // namespace shardsmith::io::s3
