// The Advanced Data Format, as ADF_internals.c of the CGNS library lays it out. Counts are ASCII
// hex. Pointers and extents are too in version A, and binary in version B.

#include <algorithm>
#include <charconv>
#include <unordered_set>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "formats/cgns/containers.h"
#include "formats/checked_bytes.h"
#include "formats/numpy/dtype.h"

namespace shardsmith::cgns {
namespace {

constexpr uint64_t kAdfBlockBytes = 4096;
constexpr uint64_t kPointerBytes = 12;
// A table or a chunk of data starts with a tag and a pointer to its closing tag.
constexpr uint64_t kChunkLead = 4 + kPointerBytes;

[[noreturn]] void cut_off() { throw DataError("it is cut off"); }

class AdfReader {
 public:
  explicit AdfReader(const BufferPtr& contents)
      : contents_(contents), file_(std::string_view(*contents)) {
    const std::string_view header = file_.text(0, 186);
    binary_ = header[25] == 'B';
    big_endian_ = header[100] == 'B';
    if (header[100] != 'B' && header[100] != 'L') {
      fail<DataError>("its numbers have the ADF format '{}', not IEEE; cgnsconvert can change that",
                      printable(header.substr(100, 1)));
    }
  }

  FileNode root() { return read_node(pointer(134), 0); }

 private:
  uint64_t hex(uint64_t at, size_t digits) const {
    const std::string_view text = file_.text(at, digits);
    uint64_t value = 0;
    if (std::from_chars(text.begin(), text.end(), value, 16).ptr != text.end()) {
      fail<DataError>("it is damaged: byte {} does not start a number", at);
    }
    return value;
  }

  uint64_t number(uint64_t at, size_t width) const {
    if (!binary_) return hex(at, width);
    return big_endian_ ? file_.big(at, width) : file_.little(at, width);
  }

  uint64_t pointer(uint64_t at) const {
    const uint64_t block = std::min<uint64_t>(number(at, 8), file_.size());
    return (block * kAdfBlockBytes) + number(at + 8, 4);
  }

  void expect(uint64_t at, std::string_view tag) const {
    if (file_.text(at, 4) != tag)
      fail<DataError>("it is damaged: byte {} lacks the tag {}", at, tag);
  }

  std::string_view text(uint64_t at) const {
    const std::string_view padded = file_.text(at, 32);
    return trim(padded.substr(0, padded.find('\0')));
  }

  // A value that has shrunk keeps its room, so the last chunks may be longer than it needs.
  std::vector<std::string_view> pieces(uint64_t node, uint64_t bytes) const {
    const uint64_t count = hex(node + 226, 4);
    const uint64_t place = pointer(node + 230);
    if (count > 1) expect(place, "DCtb");
    std::vector<std::string_view> found;
    for (uint64_t i = 0; i < count && bytes > 0; ++i) {
      const uint64_t entry = place + kChunkLead + (2 * kPointerBytes * i);
      const uint64_t start = count > 1 ? pointer(entry) : place;
      const uint64_t end = pointer(count > 1 ? entry + kPointerBytes : place + 4);
      expect(start, "DaTa");
      found.push_back(file_.text(start + kChunkLead, end - start - kChunkLead).substr(0, bytes));
      bytes -= found.back().size();
    }
    if (bytes > 0) fail<DataError>("'{}' lacks part of its data", printable(text(node + 4)));
    return found;
  }

  LazyValue read_value(uint64_t node, const std::string& dtype) const {
    Shape shape(hex(node + 128, 2));
    if (shape.empty()) return {};
    if (shape.size() > 12) throw DataError("it is damaged: a node has more than 12 dimensions");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = static_cast<int64_t>(number(node + 130 + (8 * axis), 8));
    }
    const int64_t bytes = volume(shape, parse_dtype(dtype).bytes);
    if (std::cmp_greater(bytes, file_.size())) cut_off();
    const auto read = [contents = contents_, parts = pieces(node, bytes), bytes, dtype,
                       swaps = big_endian_ && dtype[0] == '<'] {
      BufferPtr joined;
      if (parts.size() == 1) {
        joined = arrow::SliceBuffer(contents, parts[0].data() - contents->data_as<char>(), bytes);
      } else {
        joined = allocate<char>(bytes);
        char* end = joined->mutable_data_as<char>();
        for (const std::string_view piece : parts) end = std::ranges::copy(piece, end).out;
      }
      return swaps ? swap_bytes(*joined, dtype) : joined;
    };
    return {dtype, std::move(shape), read};
  }

  Link read_link(uint64_t node) const {
    const std::vector<std::string> names = names_of(read_value(node, "|S1"));
    const size_t separator = names.empty() ? std::string::npos : names[0].find('>');
    if (separator == std::string::npos) {
      fail<DataError>("the link '{}' is damaged", printable(text(node + 4)));
    }
    return {names[0].substr(0, separator), names[0].substr(separator + 1)};
  }

  FileNode read_node(uint64_t at, int depth) {
    heartbeat();
    expect(at, "NoDe");
    expect(at + 242, "TaiL");
    if (!visited_.insert(at).second) throw DataError("it is damaged: its nodes form a loop");
    if (depth > kDeepestNode) fail<DataError>("it is more than {} nodes deep", kDeepestNode);
    FileNode node{std::string(text(at + 4)), std::string(text(at + 36))};
    std::string type(text(at + 96));
    for (char& letter : type) letter = letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
    if (type == "LK") {
      node.link = read_link(at);
    } else if (const std::string dtype = dtype_of_type(type); !dtype.empty()) {
      node.value = read_value(at, dtype);
    } else if (type != "MT") {
      fail<DataError>("'{}' has the type '{}', which CGNS does not define", printable(node.name),
                      printable(type));
    }
    const uint64_t count = hex(at + 68, 8);
    const uint64_t table = count > 0 ? pointer(at + 84) : 0;
    if (count > 0) expect(table, "SNTb");
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t entry = table + kChunkLead + ((32 + kPointerBytes) * i);
      node.children.push_back(read_node(pointer(entry + 32), depth + 1));
    }
    return node;
  }

  const BufferPtr& contents_;
  CheckedBytes<cut_off> file_;
  bool binary_ = false;
  bool big_endian_ = false;
  std::unordered_set<uint64_t> visited_;
};

}  // namespace

bool is_adf(std::string_view contents) {
  return contents.size() > 4 && contents.substr(4).starts_with("ADF Database Version");
}

FileNode read_adf(const BufferPtr& contents) { return AdfReader(contents).root(); }

}  // namespace shardsmith::cgns
