#include "io/web/requests.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/permutation.h"
#include "base/units.h"
#include "io/environment.h"

namespace shardsmith::io::web {
namespace {

using RetryClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

bool is_passing(const Response& response) {
  constexpr std::array kPassing = {0, 408, 429, 500, 502, 503, 504};
  return std::ranges::count(kPassing, response.status) > 0;
}

// One request's failures.
struct Backoff {
  int tries = 0;
  int tries_at_once = 0;
  RetryClock::time_point since = RetryClock::now();

  // Returns the pause before the next try, or throws.
  Seconds after(const std::string& task, const Response& response) {
    // A server that has never answered is more likely misspelled than busy.
    constexpr int kTriesOfStranger = 6;
    constexpr double kLongestStatedWait = 3600;
    ++tries;
    const double limit =
        parse_number<double>(environment({"SHARDSMITH_RETRY_SECONDS"})).value_or(600);
    const double spent = Seconds(RetryClock::now() - since).count();
    const double stated = stated_wait(response).value_or(0);
    if (response.is_hopeless || spent >= limit || stated > kLongestStatedWait ||
        (response.is_from_stranger && tries >= kTriesOfStranger)) {
      const std::string cause = response.failure.empty()
                                    ? fmt::format("the server answers {}", response.status)
                                    : printable(response.failure, 1000);
      fail<StorageError>("cannot {}{}: {}{}", task,
                         tries > 1 ? fmt::format(" in {} tries", tries) : "", cause,
                         stated > 0 ? fmt::format(", and asks for a pause of {} s", stated) : "");
    }
    // Random pauses keep many clients from coming back at one moment.
    const uint64_t seed = scramble(RetryClock::now().time_since_epoch().count());
    const double longest = std::min(0.05 * (1 << std::min(tries, 10)), 10.0);
    const double pause = longest * (0.5 + (static_cast<double>(seed % 1024) / 2048));
    return Seconds(stated + std::min(pause, limit - spent));
  }
};

}  // namespace

void send_all(size_t count, const Exchange& exchange) {
  constexpr int kMostTriesAtOnce = 20;
  Transfers transfers;
  std::map<size_t, Backoff> failing;
  std::multimap<RetryClock::time_point, size_t> pausing;
  // Requests that pause keep their places, so that an outage does not run through all the others.
  for (size_t started = 0, settled = 0; settled < count;) {
    for (; started < count && std::cmp_less(started - settled, exchange.at_once); ++started)
      transfers.start(started, exchange.make(started));
    while (!pausing.empty() && pausing.begin()->first <= RetryClock::now()) {
      const size_t number = pausing.extract(pausing.begin()).mapped();
      transfers.start(number, exchange.make(number));
    }
    if (!exchange.is_write || pausing.size() == started - settled) heartbeat();
    RetryClock::duration wait = kHeartbeatInterval;
    if (!pausing.empty()) wait = std::min(wait, pausing.begin()->first - RetryClock::now());
    for (auto& [number, response] : transfers.take(wait)) {
      const Verdict verdict =
          is_passing(response) ? Verdict::kAgainLater : exchange.settle(number, response);
      if (verdict == Verdict::kSettled) {
        failing.erase(number);
        ++settled;
        continue;
      }
      Backoff& backoff = failing[number];
      if (verdict == Verdict::kAgainAtOnce && ++backoff.tries_at_once > kMostTriesAtOnce)
        fail<StorageError>("cannot {}: the server redirects it without end", exchange.task);
      const Seconds pause =
          verdict == Verdict::kAgainAtOnce ? Seconds() : backoff.after(exchange.task, response);
      pausing.emplace(RetryClock::now() + std::chrono::ceil<RetryClock::duration>(pause), number);
    }
  }
}

void fail_by_status(const std::string& task, int status, std::string_view detail) {
  const std::string more = detail.empty() ? "" : ". " + printable(detail, 1000);
  if (status == 404 || status == 410)
    fail<NotFoundError>("cannot {}: it does not exist{}", task, more);
  if (status == 401 || status == 403)
    fail<Denied>("cannot {}: access is denied ({}){}", task, status, more);
  if (status == 412 || status == 416)
    fail<Changed>("cannot {}: it has changed since it was opened. Open it again.", task);
  fail<StorageError>("cannot {}: the server answers {}{}", task, status, more);
}

}  // namespace shardsmith::io::web
