// Datasets on the Hugging Face Hub. One listing of a commit answers every look at a file.

#include "base/fail.h"
#include "base/text.h"
#include "io/folder.h"
#include "io/hub/repository.h"

namespace shardsmith::io {
namespace {

class HubStorage : public Storage {
 public:
  HubStorage() : Storage({.requests_in_flight = web::kRequestsAtOnce}) {}

  void check_location(std::string_view url) const override { hub::Location::parse(url); }

  std::string_view root_of(std::string_view url) const override {
    return url.substr(0, hub::Location::root_bytes(url));
  }

  std::string canonical(const std::string& url) const override { return at_commit(url, false); }
  std::string pinned(const std::string& url) const override { return at_commit(url, true); }

  Status status(const std::string& url) const override {
    const auto place = hub::Location::parse(url);
    return hub::Repository(place).tree()->status(place.path);
  }

  std::vector<Entry> list(const std::string& url) const override {
    const auto place = hub::Location::parse(url);
    return hub::Repository(place).tree()->list(place.path);
  }

  Buffers get_all(const std::string& url, const Status& known,
                  std::span<const ByteRange> ranges) const override {
    const auto place = hub::Location::parse(url);
    const hub::Repository repository(place);
    const Status listed = repository.tree()->status(place.path);
    if (listed.kind != Kind::kFile) fail<NotFoundError>("{} does not exist", printable(url, 1000));
    if (listed.size != known.size) {
      fail<DataError>("{} has {} bytes, not {}", printable(url, 1000), listed.size, known.size);
    }
    const std::string cached = repository.cached_file(listed);
    if (!cached.empty())
      return local_storage().get_all(cached, local_storage().status(cached), ranges);
    // A commit never changes, and the servers behind the Hub have tags of their own.
    return repository.remote_file().read({Kind::kFile, listed.size}, ranges);
  }

 private:
  static std::string at_commit(const std::string& url, bool is_fresh) {
    const auto place = hub::Location::parse(url);
    const std::string commit = hub::Repository(place).commit(is_fresh);
    return join(fmt::format("hf://datasets/{}@{}", place.repository, commit), place.path);
  }
};

}  // namespace

const Storage& hub_storage() {
  static const Storage* const storage = new HubStorage;
  return *storage;
}

}  // namespace shardsmith::io
