#include "io/web/requests.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/progress.h"
#include "base/units.h"
#include "io/backoff.h"
#include "io/environment.h"

namespace shardsmith::io::web {
namespace {

using RetryClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

bool is_transient(const Response& response) {
  constexpr std::array kTransient = {0, 408, 429, 500, 502, 503, 504};
  return std::ranges::count(kTransient, response.status) > 0;
}

double retry_seconds() {
  return parse_number<double>(environment({"SHARDSMITH_RETRY_SECONDS"})).value_or(600);
}

// True at most once a minute, for the whole process.
bool may_warn() {
  static std::atomic<RetryClock::time_point> next{RetryClock::time_point::min()};
  const RetryClock::time_point now = RetryClock::now();
  RetryClock::time_point due = next;
  return now >= due && next.compare_exchange_strong(due, now + std::chrono::minutes(1));
}

// One request's failures.
struct Backoff {
  int tries = 0;
  int tries_at_once = 0;
  RetryClock::time_point since = RetryClock::now();
  double limit = 0;
  // Of the last failure. A store's own words are left out, since they may repeat the request.
  std::string host;
  std::string symptom;

  double seconds_spent() const { return Seconds(RetryClock::now() - since).count(); }

  // Minutes of tries without a word would look like a hang.
  void warn_if_long() const {
    const double spent = seconds_spent();
    if (tries == 0 || spent < std::min(10.0, limit / 2) || !may_warn()) return;
    print_warning(
        fmt::format("{} has been failing for {:g} s ({}); trying for up to {:g} s. "
                    "SHARDSMITH_RETRY_SECONDS sets that.",
                    printable(host), std::round(10 * spent) / 10, printable(symptom), limit));
  }

  // Returns the pause before the next try, or throws.
  Seconds after(const std::string& task, const Response& response) {
    // A server that has never answered is more likely misspelled than busy.
    constexpr int kTriesOfSilentServer = 6;
    constexpr double kLongestStatedWait = 3600;
    ++tries;
    limit = retry_seconds();
    host = response.host;
    symptom = response.status == 0 ? response.failure : fmt::format("status {}", response.status);
    const double spent = seconds_spent();
    const double stated = stated_wait(response).value_or(0);
    if (response.is_permanent || spent >= limit || stated > kLongestStatedWait ||
        (response.is_from_silent_server && tries >= kTriesOfSilentServer)) {
      const std::string cause = response.failure.empty()
                                    ? fmt::format("the server answers {}", response.status)
                                    : printable(response.failure, 1000);
      fail<StorageError>("cannot {}{}: {}{}", task,
                         tries > 1 ? fmt::format(" in {} tries", tries) : "", cause,
                         stated > 0 ? fmt::format(", and asks for a pause of {} s", stated) : "");
    }
    return Seconds(stated) + std::min(backoff_pause(tries), Seconds(limit - spent));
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
    for (const auto& [end, number] : pausing) failing.at(number).warn_if_long();
    while (!pausing.empty() && pausing.begin()->first <= RetryClock::now()) {
      const size_t number = pausing.extract(pausing.begin()).mapped();
      transfers.start(number, exchange.make(number));
    }
    if (!exchange.is_write || pausing.size() == started - settled) heartbeat();
    RetryClock::duration wait = kHeartbeatInterval;
    if (!pausing.empty()) wait = std::min(wait, pausing.begin()->first - RetryClock::now());
    for (auto& [number, response] : transfers.take(wait)) {
      const Verdict verdict =
          is_transient(response) ? Verdict::kAgainLater : exchange.settle(number, response);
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
