#pragma once

#include <ctime>

#include "io/s3/keys.h"
#include "io/web/transport.h"

namespace shardsmith::io::s3 {

/// Adds the headers of Signature Version 4. The URL's path and query are in their canonical form.
/// A body is covered by its Content-MD5, which is signed as every header is.
void sign(web::Request& request, const Keys& keys, std::string_view region, std::time_t now);

}  // namespace shardsmith::io::s3
