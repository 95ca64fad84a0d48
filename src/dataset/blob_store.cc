#include <utility>

#include "base/text.h"
#include "columns/blobs.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "dataset/row_store.h"

namespace shardsmith {
namespace {

class BlobStore : public ForwardingStore {
 public:
  BlobStore(StorePtr rows, BlobFinder find)
      : ForwardingStore(std::move(rows)), find_(std::move(find)) {}

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    std::vector<Chunks> result = source().read(ranges, columns, context);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!refers_to_blobs(*schema()->field(columns[i]))) continue;
      for (DataPtr& chunk : result[i]) chunk = found_paths(*chunk);
    }
    return result;
  }

 private:
  // The array is one that was gathered, so it holds no paths but its rows'.
  DataPtr found_paths(const arrow::ArrayData& stored) const {
    if (stored.type->id() == arrow::Type::STRUCT) {
      DataPtr samples = stored.Copy();
      const arrow::ArrayData& lists = *stored.child_data[kSampleFilesField];
      samples->child_data[kSampleFilesField] =
          arrow::ArrayData::Make(lists.type, lists.length, {nullptr, lists.buffers[1]},
                                 {found_paths(*lists.child_data[0])}, 0, lists.offset);
      return samples;
    }
    BytesColumn paths;
    for (int64_t row = 0; row < stored.length; ++row) {
      if (!is_valid(stored, row)) {
        paths.append_null();
        continue;
      }
      const std::string path(bytes_at(stored, row));
      if (checksum_of_blob(path).empty()) {
        fail<DataError>("a row names the array '{}', which is not in its dataset's blobs",
                        printable(path));
      }
      const std::string found = find_(path);
      if (!is_utf8(found))
        fail<DataError>("a row cannot give the path {}, which is not UTF-8",
                        printable(found, 1000));
      paths.append(found);
    }
    return paths.finish();
  }

  BlobFinder find_;
};

}  // namespace

StorePtr with_found_blobs(StorePtr rows, BlobFinder find) {
  if (!names_blobs(*rows->schema())) return rows;
  return std::make_shared<BlobStore>(std::move(rows), std::move(find));
}

}  // namespace shardsmith
