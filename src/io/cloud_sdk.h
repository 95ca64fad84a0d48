#pragma once

// The stores' own libraries, which Arrow's file systems wrap: their start and end, connections and
// credentials. Fork and exit wait for the requests that are under way.

#include <arrow/filesystem/filesystem.h>

#include <functional>
#include <string>

#include "io/s3/keys.h"

namespace shardsmith::io::sdk {

/// Requests wait on the network rather than on a core.
constexpr int kRequestsAtOnce = 128;

/// Is given the file system and the path there.
using Request = std::function<arrow::Status(arrow::fs::FileSystem&, const std::string&)>;

/// One try, for a canonical URL.
arrow::Status send(const std::string& url, const Request& request);

/// Arrow's calls cannot be stopped, so another thread makes this one, and is left to it if a
/// heartbeat throws. That is only for reads: a write that was left could land after its lock had
/// been released.
arrow::Status send_with_heartbeats(std::function<arrow::Status()> call);

/// From the AWS SDK's providers: profiles, single sign-on, web identities, containers and
/// instances.
s3::Keys default_keys();

}  // namespace shardsmith::io::sdk
