// Every option of a pack. docs/packing.md has this table too, written by scripts/write-options.

#include <array>

#include "shardsmith/detail/pack_options.h"

namespace shardsmith {
namespace {

template <auto... kPath>
OptionValue at(PackArguments& arguments) {
  return &(arguments.*....*kPath);
}

using enum PackOption::Scope;
using O = PackOptions;
using L = ArrayLayout;
constexpr bool kIfSet = true;
constexpr auto kFile = &PackArguments::tokenizer_file;

template <auto kMember>
constexpr auto kOfTokenizer = at<kFile, &Tokenizer::Origin::options, kMember>;

// The manifest has the recorded ones in this order.
// clang-format off
constexpr auto kOptions = std::to_array<PackOption>({
  {"format", at<&O::format>, "", kFixed, "arrow|parquet", "parquet for text, else arrow",
   "The shards' format. Arrow is the quickest to read; Parquet is smaller, and DuckDB reads it."},
  {"shard_rows", at<&O::shard_rows>, "", kRecorded, "N",
   "5,000 for images, 1,000 for samples, else 100 million", "Most rows in a shard."},
  {"shard_size", at<&O::shard_size>, "", kRecorded, "SIZE", "512MB",
   "Most bytes in a shard; a larger row gets a shard to itself. MB is 10^6 bytes, and MiB 2^20."},
  {"config", at<&O::config>, "", kPack, "NAME", "the card's default",
   "One of the configs in the dataset card of an input folder."},
  {"split", at<&O::split>, "", kRecorded, "NAME", "",
   "Put every row in this split, whatever the inputs show. Letters, digits and _; not 'all'."},
  {"validation", at<&O::validation>, "", kFixed, "SHARE", "0.01 for text without splits, else 0",
   "The share of the training rows that goes to validation, chosen by id."},
  {"test", at<&O::test>, "", kFixed, "SHARE", "0.001 for text without splits, else 0",
   "The share of the training rows that goes to test, chosen by id."},
  {"id_column", at<&O::id_column>, "", kFixed, "NAME", "md5 for images, else id",
   "The column that chooses a row's split."},
  {"append", at<&O::append>, "", kPack, "", "", "Add the rows that the dataset lacks."},
  {"overwrite", at<&O::overwrite>, "", kPack, "", "", "Replace the dataset, once the new one is whole."},
  {"max_rejects", at<&O::max_rejects>, "", kPack, "N|P%", "1% or 10, whichever is more",
   "Fail past this many bad rows."},
  {"encoding", at<&O::encoding>, "", kRecorded, "NAME", "UTF-8",
   "The encoding of text without a byte-order mark: any name that `iconv -l` lists."},
  {"delimiter", at<&O::delimiter>, "", kRecorded, "CHAR", "detected",
   "The delimiter of a CSV: one character, or 'tab'."},
  {"column_type", at<&O::column_type>, "", kRecorded, "NAME=TYPE", "",
   "Declare a column's type. May be repeated."},
  {"input_name", at<&O::input_name>, "", kPack, "NAME", "",
   "Name standard input or a program's rows, so that --append tells them from earlier ones."},
  {"threads", at<&O::threads>, "", kProcess, "N", "one for each core",
   "The most threads that compute at once. It never changes the output."},
  {"no_sync", at<&O::no_sync>, "", kPack, "", "",
   "Skip fsync. The dataset is then safe against a kill, but not against a power failure."},
  {"plan_only", at<&O::plan_only>, "", kProcess, "", "", "Only cut the work into tasks, for `run`."},
  {"quiet", at<&O::quiet>, "", kProcess, "", "", "Show no progress bar and no summary."},
  {"root", at<&O::root>, "", kPack, "DIR", "the list's folder, then the working one",
   "The folder that relative paths start from."},
  {"file_column", at<&O::file_column>, "", kRecorded, "NAME", "",
   "Store the files that this column names. May be repeated.", kIfSet},
  {"expand_json", at<&O::expand_json>, "", kRecorded, "NAME", "",
   "Replace this column of JSON objects by a column for each key. May be repeated.", kIfSet},

  {"image_column", at<&O::image_columns>, "images", kRecorded, "NAME", "by its name",
   "A column of the images' paths or bytes, or of lists of those. May be repeated. NAME? lets a row have none."},
  {"hf_images", at<&O::hf_images>, "images", kFixed, "", "", "Write Hugging Face's Image feature."},
  {"labels", at<&O::labels>, "images", kFixed, "", "",
   "Add `label`, the number of each image's class folder, or of its cls, label or class.", kIfSet},
  {"max_side", at<&O::max_side>, "images", kFixed, "N", "",
   "Shrink each image whose longer side has more pixels than this.", kIfSet},
  {"check_pixels", at<&O::check_pixels>, "images", kRecorded, "", "",
   "Decode each image, and reject the damaged.", kIfSet},

  {"sample_column", at<&O::sample_column>, "cgns", kRecorded, "NAME", "by its name",
   "The column of the samples' paths or bytes."},
  {"sample_per", at<&O::sample_per>, "cgns", kRecorded, "file|folder", "by names and times",
   "What makes one sample."},
  {"float32", at<&O::float32>, "arrays cgns", kFixed, "", "", "Round float64 values, but not a simulation's times."},

  {"array_column", at<&O::array_column>, "arrays", kFixed, "NAME", "by its name",
   "A column of the arrays' paths or bytes. May be repeated."},
  {"name", at<&O::name>, "arrays", kRecorded, "DATASET", "all", "The one array to take from each file or store that has several."},
  {"decode", at<&O::decode>, "arrays", kFixed, "", "", "Apply each array's scale, offset and missing values.", kIfSet},
  {"chunks", at<&O::layout, &L::chunks>, "arrays", kRecorded, "A,B", "chosen", "The shape of a chunk."},
  {"blocks", at<&O::layout, &L::blocks>, "arrays", kRecorded, "A,B", "chosen", "The shape of a block."},
  {"patch", at<&O::layout, &L::patch>, "arrays", kRecorded, "A,B", "", "The shape of the crops to favour, on the last axes."},
  {"codec", at<&O::layout, &L::codec>, "arrays", kRecorded, "NAME", "chosen", "lz4, lz4hc, zstd, zlib or blosclz."},
  {"level", at<&O::layout, &L::level>, "arrays", kRecorded, "N", "chosen", "The level of compression, from 0 to 9."},
  {"filters", at<&O::layout, &L::filters>, "arrays", kRecorded, "A,B", "chosen",
   "Some of shuffle, bitshuffle and bytedelta; or none."},

  {"tokenizer", at<kFile, &Tokenizer::Origin::path>, "text", kFixed, "FILE", "",
   "A SentencePiece .model, a tokenizer.json or a tiktoken rank file. Required."},
  {"pattern", kOfTokenizer<&TokenizerOptions::pattern>, "text", kPack, "NAME", "",
   "A rank file's encoding, such as cl100k_base."},
  {"text_column", at<&O::text_columns>, "text", kRecorded, "NAME", "text",
   "The column to tokenize. May be repeated, for pairs and preferences."},
  {"messages_column", at<&O::messages_column>, "text", kRecorded, "NAME", "",
   "Tokenize this column of chats by the model's chat template, and add loss_mask.", kIfSet},
  {"chat_template", at<&O::chat_template>, "text", kFixed, "FILE", "the one beside the tokenizer",
   "The chat template: a file, or the name of one of the model's.", kIfSet},
  {"bos", at<&O::bos>, "text", kFixed, "", "", "Begin each document with the BOS token."},
  {"eos", at<&O::eos>, "text", kFixed, "", "", "End each document with the EOS token."},
  {"bos_token", kOfTokenizer<&TokenizerOptions::bos_token>, "text", kFixed, "TOKEN",
   "the tokenizer's own", "The token that --bos adds."},
  {"eos_token", kOfTokenizer<&TokenizerOptions::eos_token>, "text", kFixed, "TOKEN",
   "the tokenizer's own", "The token that --eos adds."},
  {"parse_special", kOfTokenizer<&TokenizerOptions::parse_special>, "text", kFixed, "", "",
   "Let a special token's spelling in a document give that token."},
  {"drop_text", at<&O::drop_text>, "text", kFixed, "", "", "Keep the tokens but not the text."},
  {"lines", at<&O::lines>, "text", kRecorded, "", "", "Take each line of a plain text file for a document."},
});
// clang-format on

}  // namespace

std::span<const PackOption> pack_options() { return kOptions; }

}  // namespace shardsmith
