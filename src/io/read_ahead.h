#pragma once

// A page fault on a cold map waits for one request, which reads far around the page. So a read
// first names the parts that it is about to touch, and the system is asked for all of them at once.

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace shardsmith::io {

/// Parts of memory maps that are to be read. For one thread.
class MappedReads {
 public:
  /// Only every step-th item has to be named. It is more than 1 when a sample is wanted.
  size_t step() const { return step_; }

  void add(std::string_view part) {
    if (!part.empty()) parts_.push_back(part);
  }
  /// As much of this range as lies within the bytes.
  void add(std::string_view bytes, int64_t offset, int64_t length);

  /// Returns once the parts so far are in memory, so that offsets in them can be followed. Parts
  /// that go on from where others ended belong to a scan, and are left to the system's read-ahead.
  void wait();

 private:
  friend class ColdWatch;
  explicit MappedReads(size_t step) : step_(step) {}

  size_t step_;
  std::vector<std::string_view> parts_;
  /// Of the runs that they were joined into.
  std::vector<const char*> ends_;
  bool missed_ = false;
};

/// Whether one kind of read has been finding its pages in memory. Asking for a page that is there
/// takes longer than copying a row, so while they are, only a sample is asked for, now and then.
class ColdWatch {
 public:
  bool is_due() const;
  void run(size_t count, const std::function<void(MappedReads&)>& name_parts);

 private:
  /// How many more pages may be found in memory before it stops asking for all.
  std::atomic<int64_t> patience_ = 0;
  std::atomic<int64_t> next_sample_ = 0;
  std::atomic<int64_t> faults_seen_ = 0;
};

/// Call it before reading `count` items from maps. If they may be cold, it calls
/// name_parts(MappedReads&), and waits for those. A DataError is left for the read itself to meet.
template <typename NameParts>
void read_ahead(size_t count, const NameParts& name_parts) {
  static ColdWatch watch;
  if (count > 0 && watch.is_due()) watch.run(count, std::cref(name_parts));
}

/// For the first and last pages of a file, where formats keep their headers and indexes.
void read_ends_ahead(std::string_view file);

/// Whether any read_ahead of the last second had to wait for a disk.
bool has_waited_lately();

/// Maps this part's pages, so that whoever reads them later meets no fault.
void touch_pages(std::string_view part);

}  // namespace shardsmith::io
