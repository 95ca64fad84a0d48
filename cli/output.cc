#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "commands.h"
#include "shardsmith/detail/front_end.h"
#include "shardsmith/error.h"
#include "shardsmith/pack.h"

namespace shardsmith::cli {
namespace {

// A pack is safe to kill at any moment, so Ctrl-C only has to say what comes next.
extern "C" void on_interrupt(int signal) {
  constexpr std::string_view kMessage = "\nshardsmith: interrupted. The same command resumes.\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void prepare_signals() {
  std::signal(SIGINT, on_interrupt);
  // A limit on file size is then reported like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

void print_summary(const PackSummary& summary, bool quiet, bool json) {
  for (const std::string& warning : summary.warnings) tell("warning: " + warning);
  if (json) {
    print(summary.to_json());
  } else if (!quiet) {
    print(summary.to_text());
  } else if (!summary.reject_kinds.empty()) {
    tell("warning: rows were rejected; see " + summary.path + "/rejects.jsonl");
  }
}

void print(std::string_view text) {
  const std::string safe = for_terminal(text);
  if (std::fwrite(safe.data(), 1, safe.size(), stdout) != safe.size() || std::fflush(stdout) != 0) {
    throw StorageError("cannot write to standard output");
  }
}

void tell(std::string_view message) {
  std::fputs(("shardsmith: " + for_terminal(message) + "\n").c_str(), stderr);
}

}  // namespace shardsmith::cli
