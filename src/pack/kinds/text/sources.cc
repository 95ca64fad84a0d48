// Plain text: a file that is one document, a file with one on each line, or a folder of files. Each
// gives the columns `file_name` and `text`.

#include <utility>

#include "base/text.h"
#include "columns/builders.h"
#include "pack/kinds/text/text.h"
#include "pack/sources/folder_files.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

constexpr size_t kLongestDocument = 1 << 30;

class Documents {
 public:
  explicit Documents(Hasher& digest) : digest_(digest) {}

  bool is_full(int64_t max_records) const {
    return std::ssize(rows_.lines) + std::ssize(rows_.rejects) >= max_records ||
           bytes_ >= kChunkBytes;
  }

  // `path` is named in a reject.
  void add(int64_t line, std::string_view name, std::string_view text, const std::string& path) {
    digest_.add_item(path);
    digest_.add_item(text);
    bytes_ += std::ssize(name) + std::ssize(text);
    if (!is_utf8(name)) {
      rows_.rejects.push_back({line, "malformed", "its name is not UTF-8", path});
    } else if (!is_utf8(text)) {
      constexpr size_t kLongestQuoted = 64 << 10;
      rows_.rejects.push_back({line, "malformed",
                               "the text is not UTF-8; --encoding names another encoding", path,
                               std::string(text.substr(0, kLongestQuoted))});
    } else {
      names_.append(name);
      texts_.append(text);
      rows_.lines.push_back(line);
    }
  }

  Chunk finish(const Settings& settings) {
    Columns columns;
    columns.add("file_name", names_.finish());
    columns.add(text_column_of(settings), texts_.finish());
    rows_.batch = columns.finish(std::ssize(rows_.lines));
    return ready_chunk(std::move(rows_), bytes_);
  }

 private:
  Hasher& digest_;
  BytesColumn names_;
  BytesColumn texts_;
  Rows rows_;
  int64_t bytes_ = 0;
};

std::string_view whole_text(io::Reader& reader) {
  const std::string_view text = reader.peek(kLongestDocument + 1);
  if (text.size() <= kLongestDocument) return text;
  fail<DataError>("{} is longer than a document's limit of 1 GiB. Is --lines missing?",
                  reader.name());
}

class TextFileSource : public Source {
 public:
  TextFileSource(io::Reader text, const InputFile& input, const Settings& settings)
      : reader_(std::move(text)), input_(input), settings_(settings) {
    const std::string_view head = settings.options.lines ? reader_.peek(64 << 10) : "";
    if (head.find('\n') == std::string_view::npos && head.find('\r') != std::string_view::npos) {
      line_break_ = '\r';
    }
  }

  Chunk read(int64_t max_records, Hasher& digest) override {
    Documents documents(digest);
    if (!settings_.options.lines && line_ == 0)
      documents.add(++line_, input_.name, whole_text(reader_), "");
    while (settings_.options.lines && !documents.is_full(max_records) && !reader_.peek(1).empty()) {
      ++line_;
      std::string_view line = take_line();
      for (const char end : {line_break_, '\r'}) line.remove_suffix(line.ends_with(end) ? 1 : 0);
      if (!trim(line).empty()) documents.add(line_, input_.name, line, "");
    }
    return documents.finish(settings_);
  }

  double fraction() const override {
    return settings_.options.lines ? fraction_of(input_, reader_.file_position()) : double(line_);
  }

 private:
  // With its end.
  std::string_view take_line() {
    size_t end = reader_.buffered().find(line_break_);
    for (size_t searched = reader_.buffered().size();
         end == std::string_view::npos && reader_.extend(); searched = reader_.buffered().size()) {
      if (searched > kLongestDocument) {
        fail<DataError>("{}:{}: the line is longer than the limit of 1 GiB", input_.name, line_);
      }
      end = reader_.buffered().find(line_break_, searched);
    }
    const std::string_view line =
        reader_.buffered().substr(0, end == std::string_view::npos ? end : end + 1);
    reader_.consume(line.size());
    return line;
  }

  io::Reader reader_;
  const InputFile& input_;
  const Settings& settings_;
  char line_break_ = '\n';
  int64_t line_ = 0;
};

class TextFolderSource : public Source {
 public:
  TextFolderSource(const InputFile& input, const SourceContext& context)
      : root_(input.location), context_(context), files_(input, *context.warnings) {}

  Chunk read(int64_t max_records, Hasher& digest) override {
    Documents documents(digest);
    const auto is_text = [](const io::Entry& file) {
      return is_text_extension(format_extension(file.name));
    };
    while (!documents.is_full(max_records)) {
      const std::optional<std::string> name = files_.next_of(is_text);
      if (!name) break;
      const std::string path = io::join(root_, *name);
      io::Reader text =
          io::transcoded(io::decompressed({io::InputFile(path), printable(path, 1000)}),
                         context_.settings.encoding);
      documents.add(++position_, *name, whole_text(text), *name);
    }
    return documents.finish(context_.settings);
  }

  double fraction() const override { return files_.walk().fraction(); }

 private:
  std::string root_;
  const SourceContext& context_;
  FolderFiles files_;
  int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Source> text_file_source(io::Reader text, const InputFile& input,
                                         const SourceContext& context) {
  return std::make_unique<TextFileSource>(std::move(text), input, context.settings);
}

std::unique_ptr<Source> text_folder_source(const InputFile& input, const SourceContext& context) {
  return std::make_unique<TextFolderSource>(input, context);
}

}  // namespace shardsmith
