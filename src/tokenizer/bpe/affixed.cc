#include <memory>
#include <utility>

#include "base/heartbeat.h"
#include "base/utf8.h"
#include "tokenizer/bpe/bpe.h"

namespace shardsmith::tokenizer {

Model affixed_bpe_model(BpeDefinition definition, std::string prefix, std::string suffix) {
  return [bpe = std::make_shared<const BpeDefinition>(std::move(definition)),
          prefix = std::move(prefix),
          suffix = std::move(suffix)](std::string_view word, Workspace& /*workspace*/, Ids& ids) {
    if (bpe->whole_words_first) {
      if (const auto id = bpe->vocabulary.find(word)) return ids.push(*id);
    }
    const Unknowns& unknowns = bpe->unknowns;
    const size_t start = ids.size();
    std::string atom;
    for (size_t at = 0, turn = 0; at < word.size(); heartbeat_at(turn++)) {
      const size_t length = bpe->byte_level ? 1 : character_at(word, at).length;
      atom.assign(at > 0 ? std::string_view(prefix) : "").append(word.substr(at, length));
      at += length;
      if (at == word.size()) atom += suffix;
      if (const auto id = bpe->vocabulary.find(atom)) {
        ids.push(*id);
      } else if (unknowns.falls_back_on_bytes) {
        for (const char byte : atom) ids.push(unknowns.byte_ids[static_cast<uint8_t>(byte)]);
      } else if (!unknowns.drops()) {
        ids.push(unknowns.id);
      }
    }
    ids.resize(start + bpe->merges.apply(ids.from(start)));
    unknowns.fuse(ids, start);
  };
}

}  // namespace shardsmith::tokenizer
