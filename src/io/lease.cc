#include "io/lease.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "base/fail.h"
#include "base/units.h"
#include "io/folder.h"

namespace shardsmith::io {
namespace {

std::chrono::seconds lease_time() {
  const char* const given = std::getenv("SHARDSMITH_LEASE_SECONDS");
  return std::chrono::seconds(
      std::max(parse_number<int>(given != nullptr ? given : "").value_or(120), 1));
}

void put_lease(const std::string& url) {
  storage_of(url).put(url, arrow::Buffer::FromString("lease\n"));
}

}  // namespace

Lease::Lease(std::string url) : url_(std::move(url)) { put_lease(url_); }

std::unique_ptr<Lease> Lease::try_acquire(const std::string& url) {
  std::random_device random;
  std::unique_ptr<Lease> lease(new Lease(fmt::format("{}-{:08x}{:08x}", url, random(), random())));
  const std::string folder = parent_of(url);
  const std::vector<Entry> entries = list(folder);
  if (std::ranges::count(entries, name_of(lease->url_), &Entry::name) == 0) {
    fail<StorageError>("{} does not list what was just written, so it cannot keep writers apart",
                       folder);
  }
  for (const Entry& entry : entries) {
    const std::string other = join(folder, entry.name);
    if (entry.name == name_of(lease->url_) || !entry.name.starts_with(name_of(url) + "-")) continue;
    const std::chrono::nanoseconds age(status(lease->url_).modified - status(other).modified);
    if (age <= lease_time()) return nullptr;
    remove_file(other);
  }
  lease->renewer_ = std::thread([self = lease.get()] {
    while (true) {
      {
        std::unique_lock lock(self->mutex_);
        const auto pause = std::chrono::milliseconds(lease_time()) / 6;
        if (self->wake_.wait_for(lock, pause, [&] { return self->ending_ || self->lost_; })) return;
      }
      try {
        self->confirm();
      } catch (const Error&) {
        continue;  // The holder finds out when it confirms for itself.
      }
    }
  });
  return lease;
}

void Lease::confirm() {
  const std::scoped_lock lock(mutex_);
  lost_ = lost_ || status(url_).kind != Kind::kFile;
  if (lost_) fail<ConflictError>("another pack has taken over {}", parent_of(parent_of(url_)));
  put_lease(url_);
}

Lease::~Lease() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
  }
  wake_.notify_all();
  if (renewer_.joinable()) renewer_.join();
  try {
    remove_file(url_);
  } catch (const Error&) {
    return;  // It lapses by itself.
  }
}

}  // namespace shardsmith::io
