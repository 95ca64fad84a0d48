#include "formats/shard_file.h"

#include <utility>

#include "formats/arrow_ipc/ipc_file.h"
#include "formats/parquet/parquet_file.h"

namespace shardsmith {

using namespace std::string_view_literals;

namespace {

[[noreturn]] void fail_format(std::string_view head) {
  if (head.starts_with("PAR1") || starts_ipc_file(head)) throw DataError("it is cut off");
  if (head.starts_with("PARE")) throw DataError("it is encrypted");
  throw DataError(
      "it is neither Arrow nor Parquet; `shardsmith pack table` converts other tables, and "
      "ss.open_array opens arrays");
}

}  // namespace

std::vector<int32_t> ShardFile::list_lengths(size_t group, int column) const {
  const RowRange all{0, groups().start(group + 1) - groups().start(group)};
  std::vector<int32_t> lengths;
  for (const Work& work : decode(group, column, {&all, 1})) {
    for (const DataPtr& lists : work.run()) {
      append_list_lengths({lists.get(), 0, lists->length}, lengths);
    }
  }
  return lengths;
}

bool starts_parquet(std::string_view head) {
  // A Parquet file goes on with Thrift, and a CSV whose first column is PAR1 with text.
  return head.starts_with("PAR1") && head.size() > 4 && static_cast<uint8_t>(head[4]) < ' ' &&
         "\t\r\n"sv.find(head[4]) == std::string_view::npos;
}

bool starts_ipc_file(std::string_view head) { return head.starts_with("ARROW1\0\0"sv); }

bool starts_ipc_stream(std::string_view head) {
  // Streams from before 2019 start with the length of their schema instead of a mark.
  return head.starts_with("\xFF\xFF\xFF\xFF") || (head.size() > 8 && head[3] == 0 && head[4] > 0 &&
                                                  head[4] < ' ' && head.substr(5, 3) == "\0\0\0"sv);
}

std::unique_ptr<ShardFile> open_shard_file(const io::FileBytes& file) {
  BufferPtr contents = file.mapped();
  if (!contents) {
    // This holds most footers whole.
    const int64_t length = std::min<int64_t>(file.size(), 32 << 10);
    BufferPtr tail = file.read(file.size() - length, length);
    if (std::string_view(*tail).ends_with("PAR1")) return open_parquet(file, tail);
    if (std::string_view(*tail).ends_with("ARROW1")) return open_remote_ipc(file, std::move(tail));
    const BufferPtr head = file.is_remote() ? nullptr : file.read(0, std::min<int64_t>(length, 16));
    if (head && starts_ipc_stream(std::string_view(*head))) return open_remote_ipc(file, nullptr);
    if (head) fail_format(std::string_view(*head));
    throw DataError(
        "it does not end as a Parquet or Arrow file does. An Arrow stream has no index, and is "
        "read from a store only by `shardsmith pack table`.");
  }
  const std::string_view head(*contents);
  io::read_ends_ahead(head);
  if (head.starts_with("PAR1")) return open_parquet(file, contents);
  if (starts_ipc_file(head) || starts_ipc_stream(head)) return open_ipc(std::move(contents));
  fail_format(head);
}

std::unique_ptr<ShardFileWriter> shard_file_writer(std::string_view format, io::OutputFile file,
                                                   const SchemaPtr& schema, int threads) {
  if (format == "parquet") return parquet_writer(std::move(file), schema, threads);
  return ipc_writer(std::move(file), schema);
}

}  // namespace shardsmith
