#pragma once

// How the manifest's parts look in JSON. Receipts hold them too.

#include "base/json.h"
#include "dataset/manifest.h"
#include "shardsmith/tokenizer.h"

namespace shardsmith {

inline void to_json(Json& json, const Span& span) {
  json = {{"first", span.first}, {"records", span.records}, {"digest", span.digest}};
}

inline void from_json(const Json& json, Span& span) {
  span = {json.at("first"), json.at("records"), json.at("digest")};
}

inline void to_json(Json& json, const SideFile& file) {
  json = {{"path", file.path},
          {"bytes", file.bytes},
          {"checksum", file.checksum},
          {"filled", file.filled}};
}

inline void from_json(const Json& json, SideFile& file) {
  file = {json.at("path"), json.at("bytes"), json.at("checksum"), json.at("filled")};
}

inline void to_json(Json& json, const Change& change) {
  json = {{"action", change.action}, {"rows", change.rows}};
  if (!change.columns.empty()) json["columns"] = change.columns;
  if (change.restored > 0) json["restored"] = change.restored;
}

inline void from_json(const Json& json, Change& change) {
  change = {json.at("action"), json.at("rows"), json.value("columns", std::vector<std::string>()),
            json.value("restored", int64_t{0})};
}

inline void to_json(Json& json, const ShardEntry& shard) {
  json = {{"path", shard.path},
          {"split", shard.split},
          {"rows", shard.rows},
          {"bytes", shard.bytes},
          {"checksum", shard.checksum}};
  if (shard.tokens) json["tokens"] = *shard.tokens;
  if (!shard.sides.empty()) json["sides"] = shard.sides;
}

inline void from_json(const Json& json, ShardEntry& shard) {
  shard = {json.at("path"), json.at("split"), json.at("rows"), json.at("bytes"),
           json.at("checksum")};
  if (json.contains("tokens")) shard.tokens = json.at("tokens").get<int64_t>();
  if (json.contains("sides")) json.at("sides").get_to(shard.sides);
}

inline void to_json(Json& json, const BlobEntry& blob) {
  json = {{"path", blob.path}, {"bytes", blob.bytes}, {"checksum", blob.checksum}};
}

inline void from_json(const Json& json, BlobEntry& blob) {
  blob = {json.at("path"), json.at("bytes"), json.at("checksum")};
}

/// A list of each column's name and type, for people to read.
Json describe_columns(const arrow::Schema& schema);

Json describe_tokenizer(const TokenizerInfo& tokenizer);

}  // namespace shardsmith
