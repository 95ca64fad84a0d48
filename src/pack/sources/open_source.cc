#include <algorithm>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "dataset/discovery/other_formats.h"
#include "formats/arrow_ipc/ipc_scan.h"
#include "formats/blosc2/frame.h"
#include "formats/image/image.h"
#include "formats/numpy/npy.h"
#include "formats/parquet/parquet_scan.h"
#include "formats/shard_file.h"
#include "formats/tar/tar_reader.h"
#include "io/folder.h"
#include "pack/expand_json.h"
#include "pack/kind.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

struct Opened {
  /// Decompressed.
  io::Reader reader;
  /// Whether the reader's bytes are the file's own.
  bool in_place;
};

void refuse_by_name(std::string_view format, const InputFile& input) {
  if (format.empty()) return;
  fail<DataError>("{} is {}", input.name, as_unread(format));
}

void refuse_foreign(std::string_view head, const InputFile& input) {
  const auto refuse = [&](std::string_view what, std::string_view remedy) {
    fail<DataError>("{} is {}. {}", input.name, what, remedy);
  };
  if (head.starts_with("PK\x03\x04") || head.starts_with("\xD0\xCF\x11\xE0")) {
    refuse("a zip archive or a spreadsheet", "Unpack it, or save it as CSV.");
  }
  if ((head.starts_with("BZh") && head.substr(3).find("1AY&SY") == 1) || head.starts_with("\xFD"
                                                                                          "7zXZ")) {
    refuse("compressed with bzip2 or xz", "Unpack it into a pipe, and give - as the input.");
  }
  if (head.starts_with(kNpyMagic) || blosc::starts_frame(head) || head.starts_with("\x89HDF")) {
    refuse("an array, not a list of rows", "`pack arrays` takes it as a plain file.");
  }
  if (has_image_signature(head)) {
    refuse("an image, not a list of rows", "To pack images, name their folder.");
  }
  if (head.starts_with("version https://git-lfs")) {
    refuse("a Git LFS pointer", "Run `git lfs pull`.");
  }
  const std::string extension = format_extension(input.input.path);
  if (is_one_of(extension, {"parquet", "arrow", "arrows", "feather", "tar", "tgz"})) {
    refuse(fmt::format("not the {} file that its name says", extension), "It may be damaged.");
  }
}

Opened open_file(const InputFile& input) {
  const std::string& path = input.location.empty() ? input.input.path : input.location;
  io::Reader raw(path == "-" ? io::InputFile::standard_input() : io::InputFile(path), input.name);
  const std::string magic(raw.peek(4));
  io::Reader reader = io::decompressed(std::move(raw));
  const bool in_place =
      input.form == InputFile::Form::kFile && reader.peek(kTarBlockBytes).starts_with(magic);
  return {std::move(reader), in_place};
}

bool starts_container(std::string_view head) {
  return is_tar(head) || starts_parquet(head) || starts_ipc_file(head) || starts_ipc_stream(head);
}

struct Text {
  /// The kind's own source, if that has taken the reader.
  std::unique_ptr<Source> own;
  bool is_csv = false;
};

// Makes the reader give UTF-8.
Text open_text(io::Reader& text, const InputFile& input, const SourceContext& context) {
  const std::string_view head = text.peek(kTarBlockBytes);
  // Prose may start like a format whose signature is letters.
  const Kind& kind = *context.settings.kind;
  const bool is_document = kind.is_document(input);
  if (!is_document || head.starts_with("version https://git-lfs")) refuse_foreign(head, input);
  // Some of these are text, which may be packed as a document.
  std::string_view other_format = other_format_by_signature(head);
  if (other_format.empty() || other_format == "an XML file") {
    const std::string_view named = other_format_by_extension(format_extension(input.input.path));
    if (!named.empty()) other_format = named;
  }
  if (!is_document && head.find('\0') != std::string_view::npos)
    refuse_by_name(other_format, input);
  text = io::transcoded(std::move(text), context.settings.encoding);
  if (auto own = kind.open_text(text, input, context)) return {std::move(own)};
  const std::string_view start = text.peek(4096);
  if (starts_binary(start)) {
    fail<DataError>("{} is not CSV, JSON Lines, Parquet, Arrow or tar", input.name);
  }
  const bool is_json = is_one_of(format_extension(input.input.path), {"json", "jsonl", "ndjson"});
  if (is_json || starts_json(start)) return {};
  refuse_by_name(other_format, input);
  return {.is_csv = true};
}

// For the formats whose index is at the end.
BufferPtr whole_contents(Opened& opened, const InputFile& input, const SourceContext& context) {
  if (opened.in_place) return io::map_file(input.location);
  io::make_folders(context.scratch);
  // Several workers may share the folder.
  const std::string path = io::scratch_path_for(context.scratch);
  io::OutputFile spool(path, io::Sync::kNo);
  while (!opened.reader.peek(1).empty()) {
    spool.write(opened.reader.buffered());
    opened.reader.consume(opened.reader.buffered().size());
  }
  spool.close();
  BufferPtr contents = io::map_file(path);
  io::remove_file(path);
  return contents;
}

}  // namespace

bool starts_json(std::string_view head) {
  const std::string_view start = trim(head);
  return start.starts_with('{') ||
         (start.starts_with('[') && trim(start.substr(1)).starts_with('{'));
}

bool starts_binary(std::string_view head) {
  return head.substr(0, head.find('\n')).find('\0') != std::string_view::npos;
}

std::unique_ptr<Source> open_source(const InputFile& input, const SourceContext& context) {
  if (auto own = context.settings.kind->open(input, context)) return own;
  if (input.form == InputFile::Form::kProgram) return program_source(input);
  if (!input.sides.empty()) return aligned_source(input);
  Opened opened = open_file(input);
  const std::string head(opened.reader.peek(kTarBlockBytes));
  if (!starts_container(head)) {
    Text text = open_text(opened.reader, input, context);
    if (text.own) return std::move(text.own);
    return (text.is_csv ? csv_source : json_source)(std::move(opened.reader), input, context);
  }
  if (is_tar(head)) return tar_source(std::move(opened.reader), input, context);
  if (starts_parquet(head) || starts_ipc_file(head)) {
    const BufferPtr contents = whole_contents(opened, input, context);
    const auto scan = starts_parquet(head) ? scan_parquet : scan_ipc_file;
    return scan_source(scan(contents, input.name), input, [contents] {
      return open_shard_file(io::FileBytes(contents))->groups().rows();
    });
  }
  const auto count_rows = [path = opened.in_place ? input.location : ""]() -> int64_t {
    return path.empty() ? -1 : open_shard_file(io::FileBytes(path))->groups().rows();
  };
  return scan_source(scan_ipc_stream(std::move(opened.reader)), input, count_rows);
}

void scan_input(const InputFile& input, const SourceContext& context,
                const std::function<void(const Rows&)>& visit, int64_t records) {
  const std::unique_ptr<Source> source = open_source(input, context);
  for (Hasher unused; records > 0; heartbeat()) {
    const Chunk chunk = source->read(std::min<int64_t>(records, 1 << 14), unused);
    if (chunk.records == 0) return;
    records -= chunk.records;
    Rows rows = chunk.decode();
    expand_json(rows, input, context.settings, false);
    if (!rows.lines.empty()) visit(rows);
  }
}

void survey_csv_types(const InputFile& input, SourceContext& context) {
  if (input.form != InputFile::Form::kFile || is_of_files(input, context.settings)) return;
  io::Reader reader = open_file(input).reader;
  if (starts_container(reader.peek(kTarBlockBytes))) return;
  if (open_text(reader, input, context).is_csv) survey_csv(std::move(reader), input, context);
}

}  // namespace shardsmith
