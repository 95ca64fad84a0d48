// A chunk is the number of its strings, and then each after its length, all of 32 bits. Apart from
// that, such an array is read as one of raw items, whose size only bounds what a chunk decodes to.

#include "formats/zarr/texts.h"

#include <algorithm>

#include "base/heartbeat.h"
#include "formats/checked_bytes.h"
#include "formats/zarr/chunk_files.h"

namespace shardsmith::zarr {
namespace {

constexpr int64_t kMostTexts = 1 << 22;
constexpr int64_t kMostChunkBytes = 256 << 20;
constexpr int64_t kMostTextBytes = 1 << 30;

[[noreturn]] void damaged_texts() { throw DataError("a chunk of strings is damaged"); }

// Returns the shape of a chunk.
Document replace_text_codec(Document& codecs, Document cell) {
  for (Document& codec : codecs) {
    const std::string name = extension_in(codec).name;
    if (name == "vlen-utf8") codec = "bytes";
    if (name != "sharding_indexed") continue;
    Document& inner = codec.at("configuration");
    cell = replace_text_codec(inner.at("codecs"), inner.at("chunk_shape"));
  }
  return cell;
}

// Returns false if it does not hold strings.
bool describe_as_raw(Node& node) {
  Document& document = node.document;
  Document cell;
  if (node.version == 3) {
    if (extension_in(document.at("data_type")).name != "string") return false;
    cell = replace_text_codec(document.at("codecs"),
                              document.at("chunk_grid").at("configuration").at("chunk_shape"));
  } else {
    Document& filters = document["filters"];
    if (!filters.is_array() || filters.empty() || member(filters[0], "id") != "vlen-utf8")
      return false;
    filters.erase(0);
    cell = document.at("chunks");
  }
  const int64_t items = std::max<int64_t>(volume(cell.get<Shape>()), 1);
  if (items > kMostTexts || volume(document.at("shape").get<Shape>()) > kMostTexts)
    throw DataError("it passes the limit of 4 million strings");
  const int64_t bytes = std::min<int64_t>(kMostChunkBytes / items, 1 << 20);
  document["fill_value"] = nullptr;
  if (node.version == 2) document["dtype"] = fmt::format("|V{}", bytes);
  if (node.version == 3) document["data_type"] = fmt::format("r{}", 8 * bytes);
  return true;
}

// Visits the strings of a chunk that lie within the array, each with its number there.
void for_each_text(const Metadata& array, const Shape& position,
                   const std::optional<std::string_view>& chunk, std::string_view fill,
                   const std::function<void(int64_t, std::string_view)>& visit) {
  CheckedBytes<damaged_texts> rest(chunk.value_or(""));
  const auto take_number = [&] { return CheckedBytes<damaged_texts>(rest.take(4)).little(0, 4); };
  const Shape extents = reordered(array.chunks(), array.order);
  if (chunk && std::cmp_not_equal(take_number(), volume(extents))) damaged_texts();
  Shape within(extents.size());
  Shape place(extents.size());
  do {
    heartbeat();
    const std::string_view text = chunk ? rest.take(take_number()) : fill;
    for (size_t i = 0; i < within.size(); ++i)
      place[array.order[i]] = (position[array.order[i]] * extents[i]) + within[i];
    if (std::ranges::equal(place, array.shape, std::less()))
      visit(number_of(place, array.shape), text);
  } while (next_position(within, extents));
}

}  // namespace

std::optional<TextValues> read_texts(Node node) {
  const Document& given = member(node.document, "fill_value");
  const std::string fill = given.is_string() ? given.get<std::string>() : "";
  if (!reading_metadata([&] { return describe_as_raw(node); })) return std::nullopt;
  const Metadata array(node);
  const Shape grid = grid_of(array.shape, array.chunks());
  // Each chunk is walked whole, also where it overhangs the array.
  if (volume(grid) * volume(array.chunks()) > 16 * kMostTexts)
    throw DataError("its chunks pass the limit of 64 million strings");
  std::vector<Shape> positions(volume(grid));
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = position_of(i, grid);
  const ChunkFiles::Found found = ChunkFiles(node, array).find(positions);
  TextValues values{array.shape, std::vector<std::string>(volume(array.shape))};
  const auto scratch = Scratch::borrow();
  std::array<ScratchBuffer, 2> rooms;
  int64_t total = 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    std::optional<std::string_view> chunk = found.chunks[i];
    if (chunk) chunk = array.steps.undo(*chunk, *scratch, rooms);
    for_each_text(array, positions[i], chunk, fill, [&](int64_t number, std::string_view text) {
      total += std::ssize(text);
      if (total > kMostTextBytes) throw DataError("its strings pass the limit of 1 GiB");
      values.texts[number] = as_utf8(text);
    });
  }
  return values;
}

}  // namespace shardsmith::zarr
