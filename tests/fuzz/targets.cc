#include "targets.h"

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/table.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "../cpp/support.h"
#include "base/shape.h"
#include "base/text.h"
#include "base/units.h"
#include "base/warnings.h"
#include "columns/builders.h"
#include "columns/tokens.h"
#include "dataset/discovery/hub_card.h"
#include "dataset/discovery/split_rule.h"
#include "dataset/revisions.h"
#include "formats/arrow_ipc/ipc_file.h"
#include "formats/cgns/containers.h"
#include "formats/cgns/file.h"
#include "formats/codecs.h"
#include "formats/csv/csv_scanner.h"
#include "formats/hdf5/names.h"
#include "formats/image/pixels/shrink.h"
#include "formats/json/json_columns.h"
#include "formats/json/json_scanner.h"
#include "formats/lz4_rows.h"
#include "formats/parquet/bytes.h"
#include "formats/parquet/page.h"
#include "formats/shard_file.h"
#include "formats/tar/tar_reader.h"
#include "formats/vtk/file.h"
#include "formats/zarr/hierarchy.h"
#include "io/folder.h"
#include "io/hub/location.h"
#include "io/hub/tree.h"
#include "io/s3/settings.h"
#include "io/web/requests.h"
#include "io/web/url.h"
#include "pack/kinds/text/chats.h"
#include "pack/settings.h"
#include "shardsmith/detail/netcdf.h"
#include "shardsmith/shardsmith.h"
#include "simulation/tree_schema.h"

namespace shardsmith::fuzz {
namespace {

// A small file can rightly describe a great deal. Targets ask for no more than this of it.
constexpr int64_t kMostBytesRead = 1 << 20;

std::string in_a_file(std::string_view bytes) {
  static const ScratchFolder folder;
  io::remove_file(folder.path("input"));
  return folder.write("input", bytes);
}

io::Reader text_of(std::string_view bytes) {
  return io::transcoded(io::Reader(io::InputFile(in_a_file(bytes)), "input"), "");
}

void read_manifest(std::string_view bytes) {
  if (is_delta(bytes)) return static_cast<void>(apply_delta(bytes, bytes));
  const Manifest manifest = parse_manifest(bytes, "manifest.json");
  const std::string text = to_json(manifest, WithCleanup::kYes);
  if (apply_delta(make_delta(text, bytes), bytes) != text)
    throw std::logic_error("a delta does not give its manifest");
  whole_schema(manifest);
  split_names(manifest.shards);
  to_text(TreeSchema::parse(manifest.trees).describe());
  recorded_options(manifest.options);
}

void read_image(std::string_view bytes) {
  has_image_signature(bytes.substr(0, kImageSignatureBytes));
  const ImageInfo image = probe_image(bytes);
  if (image.width <= 0 || image.height <= 0 || image.orientation < 1 || image.orientation > 8) {
    throw std::logic_error("an impossible image was accepted");
  }
}

void read_pixels(std::string_view bytes) {
  const ImageInfo info = probe_image(bytes);
  if (!can_decode(info)) return;
  require_few_pixels(info, 1 << 20);
  const auto [width, height] = upright_size(info);
  const auto middle = [](int64_t extent) {
    const auto all = static_cast<double>(extent);
    return image::ViewAxis{extent, all / 3, all * 0.9, 5};
  };
  image::render(bytes, info, {middle(width), middle(height)}, image::Filter::kBicubic);
  for (const bool is_mask : {false, true}) {
    if (const auto smaller = shrink_image(bytes, info, 5, is_mask)) probe_image(*smaller);
  }
}

// Few changes to a header would leave its checksum right, so those of ustar's are mended.
std::string with_tar_checksums(std::string archive) {
  for (size_t at = 0; at + kTarBlockBytes <= archive.size(); at += kTarBlockBytes) {
    if (archive.compare(at + 257, 5, "ustar") != 0) continue;
    archive.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (size_t i = 0; i < kTarBlockBytes; ++i) sum += static_cast<unsigned char>(archive[at + i]);
    archive.replace(at + 148, 6, fmt::format("{:06o}", sum));
  }
  return archive;
}

void read_tar(std::string_view bytes) {
  is_tar(bytes);
  TarReader tar(
      io::Reader(io::InputFile(in_a_file(with_tar_checksums(std::string(bytes)))), "input"));
  while (const std::optional<TarMember> member = tar.next()) {
    if (member->is_plain_file && member->size <= kMostBytesRead) tar.read();
  }
}

TokenizerOptions options_for_tokenizer(std::string_view bytes) {
  const bool is_ranks = !bytes.empty() && std::isalnum(static_cast<unsigned char>(bytes[0])) != 0;
  TokenizerOptions options{.parse_special = bytes.size() % 2 == 0};
  if (is_ranks) options.pattern = "cl100k_base";
  return options;
}

void use_tokenizer(const Tokenizer& tokenizer) {
  using namespace std::string_view_literals;
  std::vector<uint32_t> ids;
  for (const std::string_view text :
       {""sv, " the  text's <s> 12345\0\n\t<unk>▁ nooooo "sv, "ﬁ Ａé́ 中文😀<|endoftext|>"sv}) {
    for (const uint32_t id : tokenizer.encode(text)) {
      if (id >= tokenizer.info().vocab_size) throw std::logic_error("an id is out of range");
      ids.push_back(id);
    }
  }
  for (const bool skips : {false, true}) {
    if (!is_utf8(tokenizer.decode(ids, {skips}))) throw std::logic_error("a text is not UTF-8");
    // Backwards, bytes no longer make whole characters.
    std::ranges::reverse(ids);
  }
}

void read_tokenizer(std::string_view bytes) {
  use_tokenizer(Tokenizer::from_bytes(bytes, options_for_tokenizer(bytes)));
}

// A line for each of a folder's lists of tokens, empty if there is none, and then the model.
void read_tokenizer_folder(std::string_view bytes) {
  const ScratchFolder folder;
  for (const char* name :
       {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    if (!line.empty()) folder.write(name, line);
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
  }
  folder.write("tokenizer.model", bytes);
  use_tokenizer(Tokenizer(folder.path("."), options_for_tokenizer(bytes)));
}

void read_selection(const Array& array, const Key& key) {
  const int64_t bytes = volume(array.shape_of(key), array.item_bytes());
  if (bytes > kMostBytesRead) return;
  std::vector<std::byte> out(bytes);
  array.read(key, out);
  if (bytes < 2000) array.print(key, [](std::string_view) {});
}

void read_parts(const Array& array) {
  for (const Slice& slice : {Slice{.stop = 40}, Slice{.start = -1, .stop = -9, .step = -3}}) {
    read_selection(array, Key(array.shape().size(), slice));
  }
  array.info().to_text();
  array.info().to_json();
}

void read_array(std::string_view bytes) {
  const auto name = bytes.starts_with("CDF") ? std::optional<std::string>("a") : std::nullopt;
  const Array array = open_array(std::make_shared<arrow::Buffer>(bytes), name);
  read_parts(array);
  read_parts(array.decoded());
}

void read_slice(std::string_view bytes) {
  static const std::array<int16_t, 60> kValues{};
  static const Array plain = Array::from_memory(kValues.data(), {{3, 4, 5}, "<i2"});
  static const Array chunked =
      open_array(write_array(plain, {.layout = {.chunks = {{2, 3, 4}}, .blocks = {{1, 2, 3}}}}));
  const Key key = parse_key(bytes);
  read_selection(plain, key);
  read_selection(chunked, key);
}

void read_nodes(std::string_view bytes) {
  for (const cgns::FlatNode& node :
       cgns::read_contents(std::make_shared<arrow::Buffer>(bytes)).tree) {
    if (node.value) node.value.load();
  }
}

// One dataset that is refused does not keep the others from being tried.
void read_hdf5(std::string_view bytes) {
  const auto contents = std::make_shared<arrow::Buffer>(bytes);
  std::vector<std::string> names = hdf5::list_arrays(hdf5::File::open("", io::FileBytes(contents)));
  if (std::ranges::any_of(names, [](const auto& name) { return name.ends_with("/ data"); }))
    return read_nodes(bytes);
  names.resize(std::min<size_t>(names.size(), 20));
  std::exception_ptr refusal;
  for (const std::string& name : names) {
    try {
      const Array array = open_array(contents, name);
      if (volume(array.chunks(), array.item_bytes()) <= kMostBytesRead) read_parts(array);
    } catch (const Error&) {
      refusal = std::current_exception();
    }
  }
  if (refusal) std::rethrow_exception(refusal);
}

// A store's files, each as its name, a line with its size, and its contents.
void read_zarr(std::string_view bytes) {
  const ScratchFolder folder;
  const auto take_line = [&] {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
    return std::string(line);
  };
  for (int files = 0; files < 16 && !bytes.empty(); ++files) {
    const std::string name = zarr::clean_name(take_line());
    const std::string_view contents =
        bytes.substr(0, parse_number<size_t>(take_line()).value_or(0));
    bytes.remove_prefix(contents.size());
    const std::string path = folder.path("store/" + name);
    io::make_folders(io::parent_of(path));
    io::OutputFile file(path, io::Sync::kNo);
    file.write(contents);
    file.close();
  }
  const std::string store = folder.path("store");
  group_attributes(store);
  for (const std::string& name : array_names(store)) {
    if (read_text_array(store, name)) return;
    const Array array = open_array(store, name);
    if (volume(array.chunks(), array.item_bytes()) <= kMostBytesRead) read_parts(array);
  }
  open_array(store);
}

void read_vtu(std::string_view bytes) { vtk::read_contents(bytes); }

void read_adf(std::string_view bytes) {
  if (!cgns::is_adf(bytes)) throw DataError("it is not ADF");
  read_nodes(bytes);
}

void read_rows(std::string_view bytes) {
  const Dataset rows = open(in_a_file(bytes));
  const int64_t last = rows.size() - 1;
  if (last < 0) return;
  to_json_lines(*rows.take(std::array{last, int64_t{0}, last / 2, last / 2}));
  to_text(*rows.slice(0, std::min<int64_t>(last + 1, 50)));
  if (last > 1000 || find_id_column(*rows.schema()) < 0) return;
  const Loader windows(rows, {.batch_size = 3, .context = 4, .threads = 1, .pool_bytes = 1000});
  if (windows.steps() > 0) windows.batch(0, 0);
}

// The library must give the same bytes, if it takes the stream at all.
void read_snappy(std::string_view bytes) {
  std::string_view rest = bytes;
  const uint64_t size = pages::take_varint(rest);
  std::string start(std::min<uint64_t>(size / 2, kMostBytesRead), '\0');
  pages::expand_snappy_start(bytes, start);
  if (size > kMostBytesRead) return;
  pages::Decompressor library(arrow::Compression::SNAPPY);
  if (!library.expand(bytes, static_cast<int64_t>(size)).starts_with(start)) {
    throw std::logic_error("it is not the start of the stream");
  }
}

void read_stream_headers(std::string_view bytes) {
  const io::FileBytes file(std::make_shared<arrow::Buffer>(bytes));
  const auto stream = open_remote_ipc(file, nullptr);
  const RowRange first{0, 1};
  for (int i = 0; stream->groups().rows() > 0 && i < stream->schema()->num_fields(); ++i) {
    for (const auto& work : stream->decode(stream->groups().find(0), i, {&first, 1})) work.run();
  }
}

void read_arrow(std::string_view bytes) {
  if (!starts_parquet(bytes)) read_rows(bytes);
}

void read_parquet(std::string_view bytes) {
  if (starts_parquet(bytes)) read_rows(bytes);
}

void read_csv(std::string_view bytes) {
  Warnings warnings;
  CsvScanner scanner(text_of(bytes), {.is_usual_name = [](auto name) { return name == "text"; }},
                     warnings);
  for (Cells cells; const std::optional<CsvScanner::Row> row = scanner.next(cells);) {
    if (cells.size() != (row->problem.empty() ? scanner.names().size() : 0)) {
      throw std::logic_error("a row has the wrong number of cells");
    }
    cells.truncate(0);
  }
}

void read_json(std::string_view bytes) {
  JsonScanner scanner(text_of(bytes));
  JsonTokenizer tokenizer;
  JsonColumns columns([](std::string_view name) { return name == "text"; });
  while (const std::optional<JsonScanner::Record> record = scanner.next()) {
    columns.append(tokenizer.tokenize(record->text));
  }
  if (!columns.finish()->ValidateFull().ok()) throw std::logic_error("the columns are not valid");
}

// Every line is also taken for a file's path.
void read_card(std::string_view bytes) {
  std::vector<std::string_view> paths;
  for (size_t start = 0, end = 0; start < bytes.size(); start = end + 1) {
    end = std::min(bytes.find('\n', start), bytes.size());
    paths.push_back(bytes.substr(start, end - start));
  }
  const SplitRule rule([&](const SplitRule::Visit& visit) { std::ranges::for_each(paths, visit); });
  const HubCard card = parse_hub_card(bytes).value_or(HubCard());
  for (const std::string_view path : paths) {
    const std::string split = rule.of(path).split;
    if (!split.empty() && !rule.splits().contains(split)) throw std::logic_error("a stray split");
    for (const CardConfig& config : card.configs) config.entries_of(path);
  }
}

// A block that both our decoder and liblz4 accept must give the same bytes.
void read_lz4_rows(std::string_view bytes) {
  constexpr size_t kRoom = 1 << 16;
  std::ignore = has_lz4_rows(bytes);
  std::vector<char> ours(kRoom + kDecodingSlack);
  const int64_t size = decode_lz4_rows(bytes, {ours.data(), kRoom}, kRoom);
  if (size < 0) throw DataError("it is damaged");
  std::vector<char> theirs(kRoom + kDecodingSlack);
  if (Codecs().decode(Codec::kLz4, bytes, {theirs.data(), kRoom}) != size ||
      !std::equal(ours.begin(), ours.begin() + size, theirs.begin())) {
    throw std::logic_error("liblz4 gives other bytes");
  }
}

// It is taken for a tokenizer_config.json if it is an object, and for a chat's messages otherwise.
void read_chat(std::string_view bytes) {
  static const Tokenizer tokenizer = Tokenizer::from_bytes(R"({"added_tokens": [
      {"id": 3, "content": "\"role\"", "special": true, "lstrip": true}], "model": {"type": "BPE",
      "unk_token": "?", "vocab": {"?": 0, "a": 1, "aa": 2}, "merges": ["a a"]}})");
  if (bytes.starts_with('{')) {
    PackOptions options;
    options.tokenizer = tokenizer;
    options.tokenizer_config = bytes;
    return find_chat_template(options);
  }
  if (!is_utf8(bytes)) throw DataError("it is not UTF-8");
  BytesColumn texts;
  texts.append(bytes);
  const DataPtr column = texts.finish();
  JsonTokenizer parser;
  std::string json;
  append_chat_json(json, *column, 0, parser);
  if (!json.starts_with("[{")) return;
  const DataPtr stored = messages_from_json(*column);
  if (!arrow::MakeArray(stored)->ValidateFull().ok()) throw std::logic_error("it is not valid");
  append_chat_json(json, *stored, 0, parser);

  tokenizer::MarkedText marked{bytes};
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] == 'a' || bytes[at] == ':') marked.edges.push_back(at);
    if (bytes[at] == 'r' && at % 2 == 0) marked.quotes.push_back(at);
  }
  tokenizer::MarkedEncoder encoder(tokenizer);
  encoder.add(marked);
  if (!arrow::MakeArray(encoder.finish().second)->ValidateFull().ok())
    throw std::logic_error("the mask is not valid");
}

// As each of the small texts that servers and their settings have.
void read_web_text(std::string_view bytes) {
  const std::string text(bytes);
  io::s3::parse_config(text);
  for (const char* name : {"link", "retry-after", "ratelimit", "content-range", "last-modified"}) {
    const io::web::Response response{.status = 429, .headers = {{name, text}}};
    io::web::next_link(response);
    io::web::stated_wait(response);
    io::web::status_in(response);
  }
  io::hub::Tree tree;
  if (text.starts_with('[')) tree.add_page(text);
  if (text.starts_with('{')) tree.add_cached(text);
  for (const io::Entry& entry : tree.list("")) {
    if (tree.status(entry.name).kind == io::Kind::kMissing)
      throw std::logic_error("it is unlisted");
  }
  if (text.starts_with("hf://")) io::hub::Location::parse(text);
  if (text.starts_with('/')) io::web::followed("https://host/a", text);
}

constexpr auto kTargets = std::to_array<Target>(
    {{"manifest", read_manifest},   {"image", read_image},
     {"pixels", read_pixels},       {"tar", read_tar},
     {"tokenizer", read_tokenizer}, {"tokenizer_folder", read_tokenizer_folder},
     {"array", read_array},         {"adf", read_adf},
     {"arrow", read_arrow},         {"parquet", read_parquet},
     {"snappy", read_snappy},       {"stream", read_stream_headers},
     {"slice", read_slice},         {"csv", read_csv},
     {"json", read_json},           {"card", read_card},
     {"chat", read_chat},           {"hdf5", read_hdf5},
     {"zarr", read_zarr},           {"vtu", read_vtu},
     {"lz4_rows", read_lz4_rows},   {"web", read_web_text}});

}  // namespace

bool Target::run(std::string_view bytes) const {
  // In a block of just its size, a read past either end is seen.
  const std::vector<char> copy(bytes.begin(), bytes.end());
  try {
    read({copy.empty() ? "" : copy.data(), copy.size()});
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::span<const Target> targets() { return kTargets; }

}  // namespace shardsmith::fuzz
