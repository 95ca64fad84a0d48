#include <utility>

#include "base/text.h"
#include "columns/blobs.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "dataset/row_store.h"
#include "shardsmith/array.h"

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
  DataPtr found_files(const arrow::ArrayData& samples) const {
    const arrow::ArrayData& lists = *samples.child_data[kSampleFilesField];
    ListColumn files;
    std::vector<DataPtr> fields;
    fields.reserve(samples.child_data.size());
    for (const DataPtr& field : samples.child_data) {
      fields.push_back(field->Slice(samples.offset, samples.length));
    }
    BytesColumn paths;
    for (int64_t row = 0; row < samples.length; ++row) {
      const Run run = elements_at(lists, samples.offset + row);
      files.append(run.length);
      append_found(*run.array->Slice(run.start, run.length), paths);
    }
    fields[kSampleFilesField] = files.finish(lists.type, paths.finish());
    Validity validity;
    for (int64_t row = 0; row < samples.length; ++row) validity.append(is_valid(samples, row));
    return validity.finish(samples.type, {}, std::move(fields));
  }

  DataPtr found_paths(const arrow::ArrayData& stored) const {
    if (stored.type->id() == arrow::Type::STRUCT) return found_files(stored);
    BytesColumn paths;
    append_found(stored, paths);
    return paths.finish();
  }

  void append_found(const arrow::ArrayData& stored, BytesColumn& paths) const {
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
  }

  BlobFinder find_;
};

}  // namespace

StorePtr with_found_blobs(StorePtr rows, BlobFinder find) {
  if (!names_blobs(*rows->schema())) return rows;
  return std::make_shared<BlobStore>(std::move(rows), std::move(find));
}

}  // namespace shardsmith
