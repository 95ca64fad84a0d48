#include "tokenizer/markup.h"

#include <numeric>
#include <optional>

#include "base/heartbeat.h"
#include "columns/builders.h"
#include "columns/conform.h"

namespace shardsmith::tokenizer {
namespace {

// The text from the last added token up to an edge is encoded again, to count its tokens.
constexpr size_t kMostEncodedAgain = 1 << 30;

std::optional<size_t> place_in(std::string_view text, std::string_view part) {
  const auto place =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(text.data());
  return place < text.size() ? std::optional(place) : std::nullopt;
}

// `part` and `whole` differ from their first id, and the text of one starts that of the other.
// Returns how many tokens of `whole` end within the shorter text, and how many begin within it.
std::pair<size_t, size_t> count_within(const Tokenizer& tokenizer, std::span<const uint32_t> part,
                                       std::span<const uint32_t> whole) {
  constexpr std::string_view kUnfinished = "\uFFFD";
  const auto text_of = [&](std::span<const uint32_t> ids) {
    return tokenizer.decode(ids, {.skip_special_tokens = false});
  };
  const std::string text = text_of(part);
  const auto ends_within = [&](size_t count) {
    std::string start = text_of(whole.first(count));
    if (text.starts_with(start)) return true;
    while (start.ends_with(kUnfinished)) start.resize(start.size() - kUnfinished.size());
    return start.size() < text.size() && text.starts_with(start);
  };
  size_t ended = 0;
  // A token has a byte or more, but a decoder may drop the first one's space.
  for (size_t past = std::min(whole.size(), text.size() + 1) + 1; ended + 1 < past;) {
    const size_t middle = std::midpoint(ended, past);
    (ends_within(middle) ? ended : past) = middle;
  }
  const bool is_between = ended > 0 && text_of(whole.first(ended)) == text;
  return {ended, std::min(whole.size(), is_between ? ended : ended + 1)};
}

// Lends a workspace the markup.
class MarkupScope {
 public:
  MarkupScope(Workspace& workspace, Markup& markup) : workspace_(workspace) {
    workspace.markup = &markup;
  }
  MarkupScope(const MarkupScope&) = delete;
  MarkupScope& operator=(const MarkupScope&) = delete;
  ~MarkupScope() { workspace_.markup = nullptr; }

 private:
  Workspace& workspace_;
};

}  // namespace

bool Markup::is_quoted(std::string_view spelling, uint32_t id) {
  if (quotes.empty()) return false;
  const std::optional<size_t> place = place_in(text, spelling);
  is_unsure = is_unsure || !place;
  const auto next = std::ranges::lower_bound(quotes, place.value_or(0));
  if (!place || next == quotes.end() || *next >= *place + spelling.size()) return false;
  quoted.insert(id);
  return true;
}

void Markup::add_token(std::string_view spelling, size_t position) {
  if (const auto place = place_in(text, spelling))
    places.push_back({*place, *place + spelling.size(), position});
}

std::vector<AddedToken> added_tokens_of(const Tokenizer& tokenizer) {
  std::vector<AddedToken> tokens;
  Markup markup{.all = &tokens};
  const ObjectPool<Workspace>::Loan loan(tokenizer.engine().workspaces());
  const MarkupScope scope(*loan, markup);
  Ids ids;
  tokenizer.engine().model()("a", *loan, ids);
  return tokens;
}

MarkedEncoder::MarkedEncoder(const Tokenizer& tokenizer)
    : tokenizer_(tokenizer), workspace_(tokenizer.engine().workspaces()) {
  (*workspace_).ids.resize(0);
}

void MarkedEncoder::encode(Markup& markup, std::string_view part, Ids& ids) const {
  heartbeat();
  const MarkupScope scope(*workspace_, markup);
  (*workspace_).opens_text = part.data() == markup.text.data();
  tokenizer_.engine().model()(part, *workspace_, ids);
}

std::pair<size_t, size_t> MarkedEncoder::count_before(size_t place, size_t first) {
  Ids& ids = (*workspace_).ids;
  const std::vector<Markup::Place>& places = markup_.places;
  if (place >= markup_.text.size()) return {ids.size(), ids.size()};
  const auto next = std::ranges::upper_bound(places, place, {}, &Markup::Place::end);
  if (next != places.end() && next->begin <= place)
    return {next->position, next->position + (next->begin < place ? 1 : 0)};
  const size_t begin = next == places.begin() ? 0 : next[-1].end;
  const size_t start = next == places.begin() ? first : next[-1].position + 1;
  if (begin == place) return {start, start};

  Markup again{markup_.text, markup_.quotes};
  prefix_.resize(0);
  encoded_again_ += place - begin;
  encode(again, markup_.text.substr(begin, place - begin), prefix_);
  const std::span<const uint32_t> whole =
      ids.from(start).first((next == places.end() ? ids.size() : next->position) - start);
  const std::span<const uint32_t> prefix = prefix_.from(0);
  const size_t same = std::ranges::mismatch(prefix, whole).in1 - prefix.begin();
  if (same == prefix.size()) return {start + same, start + same};
  const auto [ended, begun] = count_within(tokenizer_, prefix.subspan(same), whole.subspan(same));
  return {start + same + ended, start + same + begun};
}

// A unigram model may have a special token among its own pieces.
bool MarkedEncoder::has_quoted_token(size_t first) const {
  if (markup_.quoted.empty()) return false;
  const std::span<const uint32_t> ids = (*workspace_).ids.from(0);
  for (size_t at = first; at < ids.size(); ++at) {
    if (markup_.quoted.contains(ids[at]) && ids[at] != tokenizer_.info().unk_id &&
        !std::ranges::binary_search(markup_.places, at, {}, &Markup::Place::position)) {
      return true;
    }
  }
  return false;
}

std::string_view MarkedEncoder::mark(const MarkedText& marked, size_t first) {
  if (markup_.is_unsure || has_quoted_token(first))
    return "it spells a special token, which this tokenizer cannot keep as text";
  masks_.resize((*workspace_).ids.size());
  bool has_any = false;
  encoded_again_ = 0;
  for (size_t i = 0; i + 1 < marked.edges.size(); i += 2) {
    const size_t begin = count_before(marked.edges[i], first).first;
    const size_t end = count_before(marked.edges[i + 1], first).second;
    if (encoded_again_ > kMostEncodedAgain) return "it has too many turns without a special token";
    if (begin >= end) continue;
    std::fill_n(&masks_[begin], end - begin, 1);
    has_any = true;
  }
  return has_any ? "" : "none of its tokens would have a loss";
}

std::string_view MarkedEncoder::add(const MarkedText& marked) {
  Ids& ids = (*workspace_).ids;
  const size_t first = ids.size();
  markup_ = {marked.text, marked.quotes};
  encode(markup_, marked.text, ids);
  const std::string_view fault = mark(marked, first);
  if (fault.empty()) {
    lengths_.push_back(static_cast<int64_t>(ids.size() - first));
  } else {
    ids.resize(first);
    masks_.resize(first);
  }
  return fault;
}

std::pair<Tokenizer::Engine::Encoded, DataPtr> MarkedEncoder::finish() {
  ListColumn lists;
  for (const int64_t length : lengths_) lists.append(length);
  const int64_t count = std::ssize(masks_);
  const DataPtr masks = arrow::ArrayData::Make(
      arrow::uint8(), count, {nullptr, arrow::Buffer::FromVector(std::move(masks_))}, 0);
  const std::span<const uint32_t> ids = (*workspace_).ids.from(0);
  const DataPtr wide = arrow::ArrayData::Make(
      arrow::uint32(), count,
      {nullptr, arrow::Buffer::FromVector(std::vector(ids.begin(), ids.end()))}, 0);
  return {{std::move(lengths_), conform(wide, tokenizer_.engine().encode({}, {}).ids->type)},
          lists.finish(arrow::list(arrow::uint8()), masks)};
}

}  // namespace shardsmith::tokenizer
