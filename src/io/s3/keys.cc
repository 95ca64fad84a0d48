#include "io/s3/keys.h"

#include "io/cloud_sdk.h"
#include "io/environment.h"
#include "io/web/memo.h"

namespace shardsmith::io::s3 {
namespace {

web::Memo<Keys>& provided_keys() {
  static auto* const keys = new web::Memo<Keys>(64);
  return *keys;
}

}  // namespace

std::shared_ptr<const Keys> current_keys() {
  if (is_switched_on({"AWS_NO_SIGN_REQUEST"})) return std::make_shared<Keys>();
  const auto value_of = [](const char* name) { return std::string(trim(environment({name}))); };
  if (std::string id = value_of("AWS_ACCESS_KEY_ID"); !id.empty()) {
    return std::make_shared<Keys>(
        Keys{std::move(id), value_of("AWS_SECRET_ACCESS_KEY"), value_of("AWS_SESSION_TOKEN")});
  }
  const std::string profile = environment({"AWS_PROFILE"});
  // To find that there are none can take seconds, so that is asked again only after a refusal.
  std::shared_ptr<const Keys> known = provided_keys().find(profile);
  if (known && known->id.empty()) return known;
  return provided_keys().get(profile, sdk::default_keys, std::chrono::minutes(1));
}

bool renew_keys(const std::shared_ptr<const Keys>& refused) {
  provided_keys().forget(environment({"AWS_PROFILE"}), refused);
  return *current_keys() != *refused;
}

std::string redacted(std::string text, const Keys& keys) {
  for (const std::string& secret : {keys.id, keys.secret, keys.token}) {
    for (size_t at = 0; secret.size() > 7 && (at = text.find(secret)) != std::string::npos;)
      text.replace(at, secret.size(), "***");
  }
  return text;
}

}  // namespace shardsmith::io::s3
