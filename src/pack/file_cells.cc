#include "pack/file_cells.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/file_column.h"
#include "columns/type_names.h"
#include "io/file.h"

namespace shardsmith {
namespace {

// Hugging Face's features have 32-bit offsets, and so have our columns.
constexpr int64_t kLargestCell = INT32_MAX;

TypePtr element_of(const TypePtr& type) { return is_list(*type) ? type->field(0)->type() : type; }

Run files_at(const arrow::ArrayData& column, int64_t row) {
  if (!is_list(*column.type)) return {&column, row, 1};
  return is_valid(column, row) ? elements_at(column, row) : Run{nullptr, 0, 0};
}

FileRef locate_file(const arrow::ArrayData& values, int64_t at, const InputFile& input,
                    const Settings& settings) {
  using State = FileRef::State;
  heartbeat();
  FileRef file;
  file.written = part_at(values, at, "path").value_or("");
  if (const auto bytes = part_at(values, at, "bytes")) {
    file.embedded = *bytes;
    file.size = std::ssize(*bytes);
  } else if (trim(file.written).empty()) {
    file.state = State::kUnnamed;
  } else if (const auto found = find_file(file.written, input, settings)) {
    file.path = found->path;
    file.size = found->status.size;
    if (found->status.kind != io::Kind::kFile) file.state = State::kNotAFile;
  } else {
    file.state = file.written.find("://") != std::string::npos ? State::kUrl : State::kMissing;
  }
  return file;
}

}  // namespace

Reject FileRef::reject() const {
  if (state == State::kTooLarge) {
    return {0, "too large",
            size > kLargestCell ? "the file is larger than the limit of 2 GiB"
                                : "the files of its list are larger than the limit of 2 GiB",
            written};
  }
  if (state == State::kNotAFile) return {0, "missing", "it is not a file", written};
  return {0, "missing",
          state == State::kUrl ? "it is a URL; download it first" : "the file does not exist",
          written};
}

void FileRef::read_into(char* place) const {
  if (path.empty()) {
    std::ranges::copy(embedded, place);
    return;
  }
  // Asking for one byte more shows a file that has grown since it was measured.
  const auto length = static_cast<size_t>(size);
  if (io::InputFile(path).read({place, length + 1}) != length) {
    fail<StorageError>("{} changed while it was being packed. Run the same command again.",
                       printable(path, 1000));
  }
}

FileCells::FileCells(DataPtr column, const InputFile& input, const Settings& settings)
    : column_(std::move(column)) {
  for (int64_t row = 0; row < column_->length; ++row) {
    const Run run = files_at(*column_, row);
    for (int64_t i = 0, bytes = 0; i < run.length; ++i) {
      FileRef& file = files_.emplace_back(locate_file(*run.array, run.start + i, input, settings));
      if (file.size > kLargestCell - bytes) file.state = FileRef::State::kTooLarge;
      if (file.is_found()) bytes += file.size;
    }
    starts_.push_back(files_.size());
  }
}

const arrow::DataType& FileCells::element_type() const { return *element_of(column_->type); }

std::span<const FileRef> FileCells::of(int64_t row) const {
  return std::span(files_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
}

std::span<FileRef> FileCells::of(int64_t row) {
  return std::span(files_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
}

int64_t FileCells::bytes_of(int64_t row) const {
  int64_t bytes = 0;
  for (const FileRef& file : of(row)) bytes += file.is_found() ? file.size : 0;
  return bytes;
}

DataPtr FileCells::by_row(std::span<const int64_t> rows, DataPtr values) const {
  if (!has_lists()) return values;
  ListColumn lists;
  for (const int64_t row : rows) {
    is_valid(*column_, row) ? lists.append(std::ssize(of(row))) : lists.append_null();
  }
  TypePtr type = arrow::list(values->type);
  return lists.finish(std::move(type), std::move(values));
}

DataPtr FileCells::paths() const {
  BytesColumn texts;
  for (const FileRef& file : files_) {
    file.written.empty() ? texts.append_null() : texts.append(file.written);
  }
  std::vector<int64_t> rows(column_->length);
  std::iota(rows.begin(), rows.end(), 0);
  return by_row(rows, texts.finish());
}

void check_file_type(const arrow::Field& field, const std::string& input) {
  const arrow::DataType& type = *element_of(field.type());
  const auto is_usual = [](const FieldPtr& part) {
    return is_one_of(part->name(), {"bytes", "path"});
  };
  if (holds_paths(type) || (holds_bytes(type) && std::ranges::all_of(type.fields(), is_usual))) {
    return;
  }
  fail<DataError>("{}: the column '{}' holds neither paths nor bytes, but {}", input,
                  printable(field.name()), printable(type_name(*field.type())));
}

std::vector<std::string_view> paths_in(const arrow::ArrayData& column, int64_t row) {
  std::vector<std::string_view> paths;
  const Run run = files_at(column, row);
  for (int64_t i = 0; i < run.length; ++i) {
    const std::string_view path = part_at(*run.array, run.start + i, "path").value_or("");
    if (!path.empty()) paths.push_back(path);
  }
  return paths;
}

DataPtr bytes_with_paths(const DataPtr& bytes, const DataPtr& paths) {
  Validity validity;
  for (int64_t i = 0; i < bytes->length; ++i) validity.append(is_valid(*bytes, i));
  return validity.finish(
      arrow::struct_({arrow::field("bytes", arrow::binary()), arrow::field("path", arrow::utf8())}),
      {}, {bytes, paths});
}

}  // namespace shardsmith
