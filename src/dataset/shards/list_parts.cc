// Parts of lists are read where they lie, without decoding the rest of their rows.

#include "dataset/shards/reading.h"
#include "formats/arrow_ipc/mapped_runs.h"

namespace shardsmith {
namespace {

using ListReaders = std::vector<std::shared_ptr<ListReader>>;

// Neighbours in one group share theirs.
ListReaders list_readers(std::span<const GroupRows> rows, int column) {
  ListReaders readers(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const OpenShard& shard = *rows[i].shard;
    const int own = shard.columns[column];
    if (rows[i].in_place != nullptr || own < 0 || !shard.same_types) continue;
    if (i > 0 && rows[i - 1].shard == &shard && rows[i - 1].group == rows[i].group) {
      readers[i] = readers[i - 1];
    } else {
      readers[i] = shard.naming_errors([&] { return shard.file->list_reader(rows[i].group, own); });
    }
  }
  return readers;
}

// Each of the rows is that of one part, and `take` counts from the first of them.
void take_parts(std::vector<GroupRows>& rows, std::span<const ListPart> parts, int column,
                const PartVisitor& take) {
  const auto in_group = [&](size_t i) {
    return ListPart{rows[i].start, parts[i].list_length, parts[i].start, parts[i].length};
  };
  const auto lists_of = [&](size_t i) {
    return rows[i].in_place != nullptr ? rows[i].run_of(column).array : nullptr;
  };
  io::read_ahead(rows.size(), [&](io::MappedReads& reads) {
    read_indexes(rows, {&column, 1}, reads);
    for (size_t i = 0; i < rows.size(); i += reads.step()) {
      if (lists_of(i) != nullptr) add_own_buffers(rows[i].run_of(column), reads);
    }
    reads.wait();
    for (size_t i = 0; i < rows.size(); i += reads.step()) {
      if (lists_of(i) == nullptr) continue;
      const Integers values = part_in_place(*lists_of(i), in_group(i));
      reads.add({values.bytes, static_cast<size_t>(values.width * parts[i].length)});
    }
  });
  for (GroupRows& row : rows) row.find_in_place();
  const ListReaders readers = list_readers(rows, column);
  io::read_ahead(rows[0].in_place != nullptr ? 0 : rows.size(), [&](io::MappedReads& reads) {
    for (size_t i = 0; i < rows.size(); i += reads.step()) {
      if (readers[i]) readers[i]->add_pages(rows[i].start, reads);
    }
  });
  for (size_t i = 0; i < rows.size(); ++i) {
    const Integers values = rows[i].shard->naming_errors([&] {
      if (readers[i]) return readers[i]->read(in_group(i));
      return lists_of(i) != nullptr ? part_in_place(*lists_of(i), in_group(i)) : Integers();
    });
    if (values.bytes != nullptr) take(i, values);
  }
}

}  // namespace

void read_list_parts(const OpenShards& shards, std::span<const ListPart> parts, int column,
                     const ReadContext& context, const PartVisitor& take) {
  // Each reader holds a part's values until all are read.
  constexpr size_t kPartsAtOnce = 1024;
  if (shards.catalog().requests_in_flight > 1) return;
  std::vector<RowRange> ranges;
  for (size_t done = 0; done < parts.size(); ranges.clear(), heartbeat()) {
    for (const ListPart& part : parts.subspan(done, std::min(kPartsAtOnce, parts.size() - done))) {
      ranges.push_back({part.row, part.row + 1});
    }
    shards.locate(ranges, context, [&](std::vector<GroupRows>& rows) {
      take_parts(rows, parts.subspan(done), column,
                 [&](size_t i, const Integers& values) { take(done + i, values); });
      done += rows.size();
    });
  }
}

}  // namespace shardsmith
