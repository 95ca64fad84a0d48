#include <algorithm>
#include <utility>

#include "tokenizer/huggingface/file.h"

namespace shardsmith::tokenizer {
namespace {

// The ids that a post-processor puts around one text.
struct Frame {
  std::vector<uint32_t> before;
  std::vector<uint32_t> after;
};

void add_template(const Json& processor, Frame& frame) {
  std::vector<uint32_t>* side = &frame.before;
  for (const Json& piece : member(processor, "single")) {
    if (piece.contains("Sequence") || piece.contains("seq")) {
      side = &frame.after;
      continue;
    }
    const Json& name = member(member(piece, "SpecialToken"), "id");
    const Json& token = name.is_string() ? member(member(processor, "special_tokens"),
                                                  name.get<std::string>().c_str())
                                         : piece;
    for (const Json& id : member(token, "ids")) side->push_back(id);
  }
}

Frame frame_of(const Json& file) {
  Frame frame;
  for (const Json* processor : stages_in(member(file, "post_processor"), "processors")) {
    if (processor->contains("cls")) frame.before.push_back(processor->at("cls").at(1));
    if (processor->contains("sep")) frame.after.push_back(processor->at("sep").at(1));
    add_template(*processor, frame);
  }
  return frame;
}

}  // namespace

// The file need not say which tokens have which roles, so usual names count too.
void read_roles(const Json& file, const Json& config, const Vocabulary& tokens,
                TokenizerInfo& info) {
  const auto find = [&](const char* role, std::span<const uint32_t> framing,
                        std::initializer_list<std::string_view> usual) -> std::optional<uint32_t> {
    for (const Json* roles : {&member(file, "role_to_token"), &config}) {
      const Json& given = member(*roles, role);
      const Json& name = given.is_object() ? member(given, "content") : given;
      if (name.is_string()) return tokens.find(name.get<std::string>());
    }
    const bool is_framed = framing.size() == 1 && framing[0] < info.vocab_size;
    // Datasets that were packed with a BPE model rely on the usual names.
    if (is_framed && info.kind != "huggingface-bpe") return framing[0];
    for (const std::string_view name : usual) {
      const auto is_it = [&](const Json& token) { return token.at("content") == name; };
      if (std::ranges::any_of(member(file, "added_tokens"), is_it)) return tokens.find(name);
    }
    return is_framed ? std::optional(framing[0]) : std::nullopt;
  };
  const Frame frame = frame_of(file);
  info.bos_id =
      find("bos_token", frame.before,
           {"<|begin_of_text|>", "<bos>", "<s>", "<|startoftext|>", "<|endoftext|>", "[CLS]"});
  info.eos_id = find("eos_token", frame.after,
                     {"<|end_of_text|>", "<eos>", "</s>", "<|endoftext|>", "[SEP]"});
  info.pad_id = find("pad_token", {}, {"<pad>", "<|pad|>", "<|padding|>", "[PAD]"});
}

}  // namespace shardsmith::tokenizer
