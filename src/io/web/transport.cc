#include "io/web/transport.h"

#include <openssl/crypto.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "io/file.h"
#include "io/system_error.h"
#include "io/web/transfer.h"
#include "io/web/url.h"

namespace shardsmith::io::web {

struct Transfers::Inbox {
  TransferSettings settings = TransferSettings::from_environment();
  std::mutex mutex;
  std::condition_variable arrived;
  std::vector<std::pair<size_t, Response>> ended;
};

namespace {

using LoopClock = std::chrono::steady_clock;

constexpr int kMostConnections = 256;

// Drives its share of the transfers, on a thread that ends after a moment without any.
class EventLoop {
 public:
  explicit EventLoop(int connections) : connections_(connections) {
    if (poller_.get() < 0 || bell_.get() < 0) fail_system("wait for", "the network");
    watch(nullptr, bell_.get(), CURL_POLL_IN, this, nullptr);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, watch);
    curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, int64_t{connections});
  }

  void start(Transfers::Inbox& inbox, size_t number, Request request) {
    const std::string origin(origin_of(request.url));
    auto transfer = std::make_unique<Transfer>(std::move(request), inbox.settings);
    const std::scoped_lock lock(mutex);
    Server& server = servers_.try_emplace(origin, connections_).first->second;
    Job job{std::move(transfer), &inbox, number, &server};
    if (is_closed_) return deliver(job, CURLE_ABORTED_BY_CALLBACK);
    if (!has_thread_) std::thread([this] { run(); }).detach();
    has_thread_ = true;
    server.waiting.push_back(std::move(job));
    if (!std::exchange(has_rung_, true)) eventfd_write(bell_.get(), 1);
  }

  // Null stands for everybody's, and for any that are to come.
  void cancel(const Transfers::Inbox* inbox) {
    const std::scoped_lock lock(mutex);
    is_closed_ |= inbox == nullptr;
    const auto is_meant = [&](const Job& job) { return inbox == nullptr || job.inbox == inbox; };
    end_running(is_meant, CURLE_ABORTED_BY_CALLBACK);
    for (auto& [origin, server] : servers_) {
      for (Job& job : std::exchange(server.waiting, {})) {
        is_meant(job) ? deliver(job, CURLE_ABORTED_BY_CALLBACK)
                      : server.waiting.push_back(std::move(job));
      }
    }
    eventfd_write(bell_.get(), 1);
  }

  /// Held whenever libcurl runs.
  std::mutex mutex;

 private:
  struct Server;

  struct Job {
    std::unique_ptr<Transfer> transfer;
    Transfers::Inbox* inbox;
    size_t number;
    Server* server;
  };

  struct Server {
    explicit Server(int most) : window(most) {}

    /// How many requests it may have at once.
    double window;
    int running = 0;
    bool has_answered = false;
    std::deque<Job> waiting;
  };

  static int watch(CURL* /*handle*/, curl_socket_t socket, int what, void* self, void* /*own*/) {
    const int poller = static_cast<EventLoop*>(self)->poller_.get();
    epoll_event event{.events = ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) |
                                ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
                      .data = {.fd = socket}};
    if (what == CURL_POLL_REMOVE) {
      epoll_ctl(poller, EPOLL_CTL_DEL, socket, nullptr);
    } else if (epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event) != 0) {
      epoll_ctl(poller, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
  }

  static int set_timer(CURLM* /*multi*/, int64_t milliseconds, void* self) {
    static_cast<EventLoop*>(self)->timer_ =
        milliseconds < 0 ? LoopClock::time_point::max()
                         : LoopClock::now() + std::chrono::milliseconds(milliseconds);
    return 0;
  }

  // The window settles where about one request in seven is throttled, so that a few errors at
  // random do not shrink it.
  void deliver(Job& job, CURLcode result) const {
    Response response = job.transfer->finish(result);
    response.host = host_of(job.transfer->request().url);
    job.transfer.reset();
    Server& server = *job.server;
    const bool is_throttled = response.status == 429 || response.status == 503;
    const double change = is_throttled ? -3 : (response.status != 0 ? 0.5 : 0);
    server.window = std::clamp<double>(server.window + change, 1, connections_);
    server.has_answered |= response.status != 0;
    response.is_from_silent_server = !server.has_answered;
    const std::scoped_lock lock(job.inbox->mutex);
    job.inbox->ended.emplace_back(job.number, std::move(response));
    job.inbox->arrived.notify_one();
  }

  void end(CURL* handle, CURLcode result) {
    Job job = std::move(running_.extract(handle).mapped());
    curl_multi_remove_handle(multi_, handle);
    curl_easy_reset(handle);
    spare_.push_back(handle);
    --job.server->running;
    deliver(job, result);
  }

  template <typename Test>
  void end_running(const Test& is_meant, CURLcode result) {
    for (auto next = running_.begin(); next != running_.end();) {
      const auto own = next++;
      if (is_meant(own->second)) end(own->first, result);
    }
  }

  void begin_waiting() {
    for (auto& [origin, server] : servers_) {
      while (!server.waiting.empty() && server.running + 1 <= server.window) {
        if (spare_.empty()) spare_.push_back(curl_easy_init());
        CURL* const handle = spare_.back();
        spare_.pop_back();
        running_.emplace(handle, std::move(server.waiting.front()))
            .first->second.transfer->attach(handle);
        server.waiting.pop_front();
        ++server.running;
        if (curl_multi_add_handle(multi_, handle) != CURLM_OK) end(handle, CURLE_OUT_OF_MEMORY);
      }
    }
  }

  void act(curl_socket_t socket, uint32_t events) {
    const int flags = ((events & (EPOLLIN | EPOLLHUP)) != 0 ? CURL_CSELECT_IN : 0) |
                      ((events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0) |
                      ((events & EPOLLERR) != 0 ? CURL_CSELECT_ERR : 0);
    int count = 0;
    curl_multi_socket_action(multi_, socket, flags, &count);
    while (const CURLMsg* const message = curl_multi_info_read(multi_, &count))
      end(message->easy_handle, message->data.result);
  }

  void run() {
    constexpr std::chrono::milliseconds kTick{100};
    std::array<epoll_event, 64> events{};
    std::unique_lock lock(mutex);
    for (auto next_tick = LoopClock::now() + kTick; !is_closed_;) {
      begin_waiting();
      if (const auto now = LoopClock::now(); now >= timer_) {
        // Should libcurl not set it anew, it is still called.
        timer_ = now + std::chrono::milliseconds(10);
        act(CURL_SOCKET_TIMEOUT, 0);
        begin_waiting();
      }
      if (LoopClock::now() >= next_tick) {
        if (running_.empty()) break;
        end_running([](const Job& job) { return job.transfer->has_stalled(); },
                    CURLE_OPERATION_TIMEDOUT);
        next_tick = LoopClock::now() + kTick;
        continue;
      }
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::min(timer_, next_tick) -
                                                                     LoopClock::now());
      lock.unlock();
      const int count = epoll_wait(poller_.get(), events.data(), events.size(),
                                   std::max(static_cast<int>(wait.count()), 0));
      lock.lock();
      for (int i = 0; i < count && !is_closed_; ++i) {
        if (eventfd_t rings = 0; events[i].data.fd == bell_.get()) {
          eventfd_read(bell_.get(), &rings);
          has_rung_ = false;
        } else {
          act(events[i].data.fd, events[i].events);
        }
      }
    }
    has_thread_ = false;
  }

  int connections_;
  Descriptor poller_{epoll_create1(EPOLL_CLOEXEC)};
  Descriptor bell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  CURLM* multi_ = curl_multi_init();
  std::map<std::string, Server> servers_;
  std::map<CURL*, Job> running_;
  std::vector<CURL*> spare_;
  LoopClock::time_point timer_ = LoopClock::time_point::max();
  bool has_thread_ = false;
  bool has_rung_ = false;
  bool is_closed_ = false;
};

using EventLoops = std::deque<EventLoop>;

// They are never destroyed. A forked child makes its own, since its parent has the connections.
std::mutex making_loops;
std::atomic<EventLoops*> made_loops = nullptr;

template <typename Visit>
void for_each_loop(const Visit& visit) {
  if (EventLoops* const loops = made_loops) std::ranges::for_each(*loops, visit);
}

void hold_loops() {
  making_loops.lock();
  for_each_loop([](EventLoop& loop) { loop.mutex.lock(); });
}

void release_loops() {
  for_each_loop([](EventLoop& loop) { loop.mutex.unlock(); });
  making_loops.unlock();
}

void abandon_loops() {
  made_loops = nullptr;
  making_loops.unlock();
}

[[maybe_unused]] const int kLoopsRestAtFork =
    pthread_atfork(hold_loops, release_loops, abandon_loops);

EventLoops& event_loops() {
  if (EventLoops* const loops = made_loops) return *loops;
  const std::scoped_lock lock(making_loops);
  if (made_loops != nullptr) return *made_loops;
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  curl_global_init(CURL_GLOBAL_DEFAULT);
  std::ignore = std::atexit([] { for_each_loop([](EventLoop& loop) { loop.cancel(nullptr); }); });
  // One thread decrypts about as much as four can decode.
  const int count =
      std::clamp<int>(static_cast<int>(std::thread::hardware_concurrency()) / 4, 1, 8);
  auto loops = std::make_unique<EventLoops>();
  for (int i = 0; i < count; ++i) loops->emplace_back(kMostConnections / count);
  made_loops = loops.release();
  return *made_loops;
}

}  // namespace

Transfers::Transfers() : inbox_(std::make_unique<Inbox>()) {}

Transfers::~Transfers() {
  if (unfinished_ > 0) for_each_loop([this](EventLoop& loop) { loop.cancel(inbox_.get()); });
}

void Transfers::start(size_t number, Request request) {
  static std::atomic<size_t> turn = 0;
  EventLoops& loops = event_loops();
  loops[turn++ % loops.size()].start(*inbox_, number, std::move(request));
  ++unfinished_;
}

std::vector<std::pair<size_t, Response>> Transfers::take(LoopClock::duration wait) {
  std::unique_lock lock(inbox_->mutex);
  inbox_->arrived.wait_for(lock, wait, [this] { return !inbox_->ended.empty(); });
  unfinished_ -= inbox_->ended.size();
  return std::exchange(inbox_->ended, {});
}

}  // namespace shardsmith::io::web
