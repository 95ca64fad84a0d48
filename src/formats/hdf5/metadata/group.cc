#include "formats/hdf5/metadata/group.h"

#include <algorithm>

#include "formats/hdf5/metadata/btree.h"
#include "formats/hdf5/metadata/checksum.h"
#include "formats/hdf5/metadata/heaps.h"

namespace shardsmith::hdf5 {
namespace {

using SoughtName = std::optional<std::string_view>;

Link read_link(Cursor message) {
  message.version("a link", 1, 1);
  const uint64_t flags = message.byte();
  const uint64_t kind = flags & 0x08 ? message.byte() : 0;
  Link link{.order = flags & 0x04 ? message.number(8) : 0};
  if (flags & 0x10) message.byte();  // The name's encoding.
  link.name = message.take(message.number(1 << (flags & 3)));
  expect(!link.name.empty());
  if (kind == Link::kHard) {
    link.address = message.address();
    return link;
  }
  Cursor value = message.part(message.number(2));
  link.kind = kind == Link::kSoft || kind == Link::kExternal ? Link::Kind(kind) : Link::kOther;
  if (kind == Link::kSoft) link.path = value.rest();
  if (kind == Link::kExternal) {
    value.version("an external link", 0, 0);
    link.file = value.text();
    link.path = value.text();
  }
  return link;
}

// Each of these adds all links, or at least the one that is sought.
void add_symbol_table(const File& file, Cursor message, SoughtName sought,
                      std::vector<Link>& links) {
  const Widths& widths = file.widths();
  const OldTree tree(file, OldTree::kNames, message.address(), widths.length);
  Cursor heap = file.at(message.address(), 8 + (2 * widths.length) + widths.address);
  expect(heap.take(4) == "HEAP");
  heap.version("a local heap", 0, 0);
  heap.take(3);
  const uint64_t heap_bytes = heap.length();
  const Cursor names = file.at(heap.after(widths.length).address(), heap_bytes);
  WalkLimit limit(file);
  const auto add_node = [&](const OldTree::Entry& found) {
    Cursor lead = file.at(found.child, 8);
    expect(lead.take(5) == "SNOD\1");
    const uint64_t entry_bytes = widths.length + widths.address + 24;
    Cursor entries = file.at(found.child + 8, lead.after(1).number(2) * entry_bytes);
    limit.spend(entries.size());
    while (entries.size() > 0) {
      constexpr uint64_t kCachesSoftLink = 2;
      Cursor entry = entries.part(entry_bytes);
      Link link{std::string(names.after(entry.length()).text()), Link::kHard, entry.address()};
      if (entry.number(4) == kCachesSoftLink) {
        link.kind = Link::kSoft;
        link.path = names.after(entry.after(4).number(4)).text();
      }
      expect(!link.name.empty());
      limit.spend(link.name.size() + link.path.size());
      links.push_back(std::move(link));
    }
  };
  if (!sought) return tree.for_each(add_node);
  const auto is_before = [&](Cursor key) { return names.after(key.length()).text() < *sought; };
  if (const auto found = tree.last_where(is_before)) add_node(*found);
}

void add_link_messages(const Object& group, SoughtName sought, std::vector<Link>& links) {
  Cursor info = group.get(Message::kLinkInfo);
  info.version("a group", 0, 0);
  if (info.byte() & 1) info.take(8);
  const uint64_t heap_address = info.address();
  if (heap_address == kUndefined) {
    for (const Message& message : group.messages()) {
      if (message.type == Message::kLink) links.push_back(read_link(message.body));
    }
    return;
  }
  FractalHeap heap(*group.file(), heap_address);
  NewTree::Compare by_hash;
  if (sought) by_hash = [hash = lookup3(*sought)](Cursor at) { return at.number(4) <=> hash; };
  NewTree(*group.file(), NewTree::kLinkNames, info.address()).search(by_hash, [&](Cursor record) {
    links.push_back(read_link(heap.object(record.after(4))));
  });
}

std::vector<Link> read_links(const Object& group, SoughtName sought) {
  std::vector<Link> links;
  if (group.has(Message::kLinkInfo)) {
    add_link_messages(group, sought, links);
  } else {
    add_symbol_table(*group.file(), group.get(Message::kSymbolTable), sought, links);
  }
  return links;
}

}  // namespace

std::vector<Link> links_of(const Object& group) {
  std::vector<Link> links = read_links(group, std::nullopt);
  std::ranges::sort(links, {}, &Link::name);
  expect(std::ranges::adjacent_find(links, {}, &Link::name) == links.end());
  return links;
}

std::optional<Link> find_link(const Object& group, std::string_view name) {
  std::vector<Link> links = read_links(group, name);
  const auto found = std::ranges::find(links, name, &Link::name);
  return found == links.end() ? std::nullopt : std::optional(std::move(*found));
}

}  // namespace shardsmith::hdf5
