#include "io/hub/repository.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "io/environment.h"
#include "io/folder.h"
#include "io/web/memo.h"
#include "io/web/url.h"

namespace shardsmith::io::hub {
namespace {

std::string hub_home() {
  const std::string caches = path_in_environment({"XDG_CACHE_HOME"}, "~/.cache");
  return path_in_environment({"HF_HOME"}, join(caches, "huggingface"));
}

std::string text_if_present(const std::string& path) {
  return local_storage().status(path).kind == Kind::kFile ? std::string(trim(read_file(path))) : "";
}

std::string find_token() {
  if (is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string token(trim(environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})));
  if (token.empty())
    token = text_if_present(path_in_environment({"HF_TOKEN_PATH"}, join(hub_home(), "token")));
  if (std::ranges::any_of(token, [](uint8_t c) { return c <= ' ' || c > '~'; }))
    throw UsageError("the token for the Hub holds a space, or a character that no token has");
  return token;
}

// The Hub's own message is left out: nothing says that it does not repeat the token.
std::string explain_refusal(const web::Response& response) {
  std::string code = response.header("x-error-code");
  if (code == "RevisionNotFound") return "The dataset has no such revision.";
  if (code == "GatedRepo")
    return "The dataset is gated: accept its terms on the Hub, and set HF_TOKEN.";
  if (code == "RepoNotFound" || response.status == 401)
    return "There is no such dataset, or it is private, and HF_TOKEN is not set to a token that "
           "may read it.";
  return code;
}

}  // namespace

Repository::Repository(const Location& place)
    : place_(place),
      endpoint_(web::as_endpoint(environment({"HF_ENDPOINT"}))),
      is_offline_(is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})) {
  if (endpoint_.empty()) endpoint_ = "https://huggingface.co";
  std::string folder = "datasets--" + place.repository;
  cache_ =
      join(path_in_environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, join(hub_home(), "hub")),
           folder.replace(folder.find('/'), 1, "--"));
}

web::WebFile Repository::at_endpoint(const std::string& path, std::string task) const {
  if (is_offline_)
    fail<StorageError>("cannot {}: HF_HUB_OFFLINE is set, and the Hub's local cache lacks it",
                       task);
  return {endpoint_ + path, std::move(task), find_token(), explain_refusal};
}

std::string Repository::find_commit() const {
  if (is_offline_) {
    std::string cached = text_if_present(join(cache_, "refs/" + place_.revision));
    if (is_commit(cached)) return cached;
  }
  // Without `expand`, the answer would list every file.
  const web::WebFile api =
      at_endpoint(fmt::format("/api/datasets/{}/revision/{}?expand=sha", place_.repository,
                              web::escaped(place_.revision)),
                  fmt::format("open {}@{}", shown(), printable(place_.revision)));
  const web::Response response = api.follow({}).first;
  if (!response.is_success()) api.fail_for(response);
  check_json_depth(response.text());
  const SortedJson about = SortedJson::parse(response.text(), nullptr, false);
  const SortedJson sha = about.is_object() ? about.value("sha", SortedJson()) : SortedJson();
  if (!sha.is_string() || !is_commit(sha.get<std::string>()))
    fail<StorageError>("cannot {}: the answer names no commit. Check HF_ENDPOINT.", api.task);
  return sha;
}

std::string Repository::commit(bool is_fresh) const {
  if (is_commit(place_.revision)) return place_.revision;
  static auto* const commits = new web::Memo<std::string>(1 << 16);
  using Clock = web::Memo<std::string>::Clock;
  // So that opening a thousand of its files takes one request, and gives one commit.
  constexpr Clock::duration kStillFresh = std::chrono::seconds(5);
  return *commits->get(
      fmt::format("{} {} {} {}", is_offline_, endpoint_, cache_, place_.revision),
      [this] { return find_commit(); }, is_fresh ? kStillFresh : Clock::duration::max());
}

Tree Repository::list_remote(const std::string& commit) const {
  web::WebFile page =
      at_endpoint(fmt::format("/api/datasets/{}/tree/{}?recursive=true&expand=false",
                              place_.repository, commit),
                  "list " + shown());
  Tree tree;
  for (std::set<std::string> seen;;) {
    const auto [response, address] = page.follow({});
    if (!response.is_success()) page.fail_for(response);
    tree.add_page(response.text());
    const std::string link = web::next_link(response);
    if (link.empty()) return tree;
    // A mirror may pass on the Hub's own links. The token goes only to the endpoint.
    const std::string next = web::followed(address, link);
    page.url = std::string(web::origin_of(endpoint_)) + next.substr(web::origin_of(next).size());
    if (!seen.insert(page.url).second) throw DataError("the pages of its listing go in a circle");
  }
}

// Files that were downloaded one by one, as `datasets` does, come without a listing. Reading them
// as if they were all could lose rows without a word.
void Repository::fail_unlisted(const std::string& commit) const {
  const std::string snapshot = join(cache_, "snapshots/" + commit);
  fail<StorageError>(
      "cannot list {}: HF_HUB_OFFLINE is set, and the Hub's local cache has no listing of it, "
      "which `hf download` leaves.{}",
      shown(),
      exists(snapshot)
          ? " The files that it has, which may not be all, open as " + printable(snapshot, 1000)
          : "");
}

std::shared_ptr<const Tree> Repository::tree() const {
  static auto* const trees = new web::Memo<Tree>(1024);
  const std::string own = commit();
  return trees->get(fmt::format("{} {} {}", endpoint_, place_.repository, own), [&] {
    try {
      const std::string cached = text_if_present(join(cache_, "trees/" + own + ".json"));
      if (cached.empty() && is_offline_) fail_unlisted(own);
      if (cached.empty()) return list_remote(own);
      Tree tree;
      tree.add_cached(cached);
      return tree;
    } catch (const DataError& error) {
      fail<StorageError>("cannot list {}: {}", shown(), error.what());
    }
  });
}

std::string Repository::cached_file(const Status& known) const {
  for (const std::string& name :
       {"blobs/" + known.tag, fmt::format("snapshots/{}/{}", commit(), place_.path)}) {
    const Status found = local_storage().status(join(cache_, name));
    if (found.kind == Kind::kFile && found.size == known.size) return join(cache_, name);
  }
  return "";
}

web::WebFile Repository::remote_file() const {
  return at_endpoint(fmt::format("/datasets/{}/resolve/{}/{}", place_.repository, commit(),
                                 web::escaped(place_.path, "/")),
                     fmt::format("read {}/{}", shown(), printable(place_.path, 1000)));
}

}  // namespace shardsmith::io::hub
