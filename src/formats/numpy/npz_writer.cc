#include "formats/numpy/npz_writer.h"

#include <libdeflate.h>

#include "base/fail.h"
#include "base/hash.h"
#include "formats/numpy/npy.h"

namespace shardsmith {
namespace {

template <typename... Numbers>
std::string little_endian(Numbers... numbers) {
  return (std::string(bytes_of(std::span(&numbers, 1))) + ...);
}

}  // namespace

void NpzWriter::add(const std::string& name, std::span<const int64_t> values) {
  const std::string header = npy_header({'i', 8}, {std::ssize(values)});
  const std::string_view data = bytes_of(values);
  const auto offset = static_cast<uint64_t>(file_.size());
  if (offset + data.size() > 4'000'000'000 || ++entries_ == UINT16_MAX) {
    throw DataError("an index can hold 500 million rows, in 65,000 buckets");
  }
  uint32_t crc = libdeflate_crc32(0, header.data(), header.size());
  if (!data.empty()) crc = libdeflate_crc32(crc, data.data(), data.size());
  const std::string member = name + ".npy";
  const auto size = static_cast<uint32_t>(header.size() + data.size());
  // Version 2.0, no flags, stored, at the start of 1980; then the sizes.
  const std::string shared =
      little_endian(uint16_t{20}, uint32_t{0}, uint16_t{0}, uint16_t{33}, crc, size, size,
                    static_cast<uint16_t>(member.size()), uint16_t{0});
  file_.write("PK\3\4" + shared + member + header);
  file_.write(data);
  directory_ += "PK\1\2" + little_endian(uint16_t{20}) + shared + std::string(10, '\0') +
                little_endian(static_cast<uint32_t>(offset)) + member;
}

void NpzWriter::close() {
  file_.write(directory_ + "PK\5\6" +
              little_endian(uint32_t{0}, entries_, entries_,
                            static_cast<uint32_t>(directory_.size()),
                            static_cast<uint32_t>(file_.size()), uint16_t{0}));
  file_.close();
}

}  // namespace shardsmith
