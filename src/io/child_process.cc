#include "io/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/heartbeat.h"
#include "io/system_error.h"

namespace shardsmith::io {

std::unique_ptr<ChildProcess> ChildProcess::start(std::span<const std::string> command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_system("start", command[0]);
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), 3);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t id = 0;
  const int error =
      posix_spawnp(&id, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) return nullptr;
  if (error != 0) fail_system("start", command[0], error);
  return std::make_unique<ChildProcess>(id, std::move(ours));
}

ChildProcess::~ChildProcess() {
  // If something else has waited for it, its number may be another's by now.
  if (waitpid(id_, nullptr, WNOHANG) != 0) return;
  kill(id_, SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool ChildProcess::transfer(char* bytes, size_t count, bool sends) const {
  while (count > 0) {
    const ssize_t done = sends ? ::send(socket_.get(), bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL)
                               : recv(socket_.get(), bytes, count, MSG_DONTWAIT);
    if (done > 0) {
      bytes += done;
      count -= done;
      continue;
    }
    if (done == 0 || (errno != EAGAIN && errno != EINTR)) return false;
    pollfd wanted{socket_.get(), static_cast<int16_t>(sends ? POLLOUT : POLLIN), 0};
    poll(&wanted, 1, static_cast<int>(kHeartbeatInterval.count()));
    heartbeat();
  }
  return true;
}

void ChildProcess::send(std::string_view message) const {
  uint64_t size = message.size();
  if (transfer(reinterpret_cast<char*>(&size), sizeof size, true))
    transfer(const_cast<char*>(message.data()), size, true);
}

std::optional<std::string> ChildProcess::receive() const {
  uint64_t size = 0;
  if (!transfer(reinterpret_cast<char*>(&size), sizeof size, false)) return std::nullopt;
  std::string message(size, '\0');
  if (!transfer(message.data(), size, false)) return std::nullopt;
  return message;
}

}  // namespace shardsmith::io
