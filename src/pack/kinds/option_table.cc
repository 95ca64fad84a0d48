// Every option of a pack. scripts/write-references puts them in the manual.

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
   "The shards' format. Arrow is the fastest to read; Parquet is smaller, and DuckDB reads it."},
  {"shard_rows", at<&O::shard_rows>, "", kRecorded, "N",
   "5,000 for images, 1,000 for simulations, else 100 million", "The most rows in a shard."},
  {"shard_size", at<&O::shard_size>, "", kRecorded, "SIZE", "512MB",
   "The most bytes in a shard; a larger row gets a shard to itself. MB is 10^6 bytes, and MiB 2^20."},
  {"config", at<&O::config>, "", kPack, "NAME", "the card's default",
   "A config in the Hugging Face dataset card of an input folder."},
  {"split", at<&O::split>, "", kRecorded, "NAME", "the inputs' own, or train",
   "Put every row in this split. A name has letters, digits and _, and is not 'all'."},
  {"validation", at<&O::validation>, "", kFixed, "FRACTION", "0.01 for text without splits, else 0",
   "Move this fraction of the training rows to validation, chosen by a hash of their ids."},
  {"test", at<&O::test>, "", kFixed, "FRACTION", "0.001 for text without splits, else 0",
   "Move this fraction of the training rows to test, chosen by a hash of their ids."},
  {"id_column", at<&O::id_column>, "", kFixed, "NAME", "md5 for images, else id",
   "The column whose hash chooses a row's split."},
  {"append", at<&O::append>, "", kPack, "", "", "Add the input rows that the dataset does not have yet."},
  {"overwrite", at<&O::overwrite>, "", kPack, "", "", "Replace the dataset. The old one stays readable until the new one is complete."},
  {"max_rejects", at<&O::max_rejects>, "", kPack, "N|P%", "1% or 10, whichever is more",
   "Fail if more rows than this are rejected."},
  {"encoding", at<&O::encoding>, "", kRecorded, "NAME", "UTF-8",
   "The encoding of text without a byte-order mark: any name that `iconv -l` lists."},
  {"delimiter", at<&O::delimiter>, "", kRecorded, "CHAR", "detected",
   "The delimiter of a CSV file: one character, or 'tab'."},
  {"column_type", at<&O::column_type>, "", kRecorded, "NAME=TYPE", "",
   "Declare a column's type, such as zip=string. May be repeated."},
  {"input_name", at<&O::input_name>, "", kPack, "NAME", "",
   "A name for standard input or a Python iterable, by which --append tells it from earlier ones."},
  {"threads", at<&O::threads>, "", kProcess, "N", "one for each core",
   "The most threads that compute at once. It never changes the output."},
  {"no_sync", at<&O::no_sync>, "", kPack, "", "",
   "Skip fsync. The dataset is then safe against a kill, but not against a power failure."},
  {"plan_only", at<&O::plan_only>, "", kProcess, "", "", "Only divide the work into tasks, for `run` and `commit`."},
  {"quiet", at<&O::quiet>, "", kProcess, "", "", "Show no progress bar and no summary."},
  {"root", at<&O::root>, "", kPack, "DIR", "the list's folder, then the working folder",
   "The folder that relative paths in the rows start from."},
  {"file_column", at<&O::file_column>, "", kRecorded, "NAME", "",
   "Store the contents of the files that this column names. May be repeated.", kIfSet},
  {"expand_json", at<&O::expand_json>, "", kRecorded, "NAME", "",
   "Replace this column of JSON objects by a column for each key. May be repeated.", kIfSet},

  {"image_column", at<&O::image_columns>, "images", kRecorded, "NAME", "found by its name",
   "A column of image paths or bytes, or of lists of them. May be repeated. With a ? after its name, rows may lack it."},
  {"hf_images", at<&O::hf_images>, "images", kFixed, "", "", "Store images as Hugging Face's Image feature, which `datasets` decodes."},
  {"labels", at<&O::labels>, "images", kFixed, "", "",
   "Add `label`, a class number from each image's folder, or from a column named cls, label or class.", kIfSet},
  {"max_side", at<&O::max_side>, "images", kFixed, "N", "",
   "Shrink larger images so that their longer side has this many pixels.", kIfSet},
  {"check_pixels", at<&O::check_pixels>, "images", kRecorded, "", "",
   "Decode each image, and reject those that are damaged.", kIfSet},

  {"sample_column", at<&O::sample_column>, "cgns", kRecorded, "NAME", "found by its name",
   "The column of the simulations' paths or bytes."},
  {"sample_per", at<&O::sample_per>, "cgns", kRecorded, "file|folder", "decided by file names and times",
   "Whether each file is a sample, or each folder of time steps."},
  {"float32", at<&O::float32>, "arrays cgns", kFixed, "", "", "Round float64 values to float32, except a simulation's times."},

  {"array_column", at<&O::array_column>, "arrays", kFixed, "NAME", "found by its name",
   "A column of the arrays' paths or bytes. May be repeated."},
  {"name", at<&O::name>, "arrays", kRecorded, "ARRAY", "all", "The one array to take from each file or store that has several."},
  {"decode", at<&O::decode>, "arrays", kFixed, "", "", "Apply each array's scale, offset and missing values.", kIfSet},
  {"chunks", at<&O::layout, &L::chunks>, "arrays", kRecorded, "A,B", "about 4 MiB", "The shape of a chunk."},
  {"blocks", at<&O::layout, &L::blocks>, "arrays", kRecorded, "A,B", "about 4,096 values",
   "The shape of a block, the least that a read decodes."},
  {"patch", at<&O::layout, &L::patch>, "arrays", kRecorded, "A,B", "", "The shape of the crops that you will read, on the last axes. Blocks get its proportions."},
  {"codec", at<&O::layout, &L::codec>, "arrays", kRecorded, "NAME", "lz4, or zstd if over 8% smaller",
   "The compressor: lz4, lz4hc, zstd, zlib or blosclz."},
  {"level", at<&O::layout, &L::level>, "arrays", kRecorded, "N", "9 for lz4, 2 for zstd, else 5",
   "The compression level, from 0 to 9."},
  {"filters", at<&O::layout, &L::filters>, "arrays", kRecorded, "A,B", "shuffle",
   "The filters before compression: any of shuffle, bitshuffle and bytedelta, or none."},

  {"tokenizer", at<kFile, &Tokenizer::Origin::path>, "text", kFixed, "FILE", "",
   "A model's folder, a tokenizer.json, a SentencePiece model or a tiktoken rank file."},
  {"pattern", kOfTokenizer<&TokenizerOptions::pattern>, "text", kPack, "NAME", "",
   "The encoding of a tiktoken rank file, such as cl100k_base."},
  {"text_column", at<&O::text_columns>, "text", kRecorded, "NAME", "text",
   "The column to tokenize. May be repeated, for pairs and preferences."},
  {"messages_column", at<&O::messages_column>, "text", kRecorded, "NAME", "",
   "Tokenize this column of chats with the model's chat template, and add `loss_mask`.", kIfSet},
  {"chat_template", at<&O::chat_template>, "text", kFixed, "FILE", "the one beside the tokenizer",
   "A Jinja file, a model's folder, the name of one of the model's templates, or a template's text.", kIfSet},
  {"bos", at<&O::bos>, "text", kFixed, "", "", "Begin each document with the BOS token."},
  {"eos", at<&O::eos>, "text", kFixed, "", "", "End each document with the EOS token."},
  {"bos_token", kOfTokenizer<&TokenizerOptions::bos_token>, "text", kFixed, "TOKEN",
   "the tokenizer's own", "The token that --bos adds."},
  {"eos_token", kOfTokenizer<&TokenizerOptions::eos_token>, "text", kFixed, "TOKEN",
   "the tokenizer's own", "The token that --eos adds."},
  {"parse_special", kOfTokenizer<&TokenizerOptions::parse_special>, "text", kFixed, "", "",
   "A special token's spelling in a document gives that token. Otherwise it is plain text."},
  {"drop_text", at<&O::drop_text>, "text", kFixed, "", "", "Store the tokens without the text."},
  {"lines", at<&O::lines>, "text", kRecorded, "", "", "Each line of a plain text file is a document. Otherwise each file is."},
});
// clang-format on

}  // namespace

std::span<const PackOption> pack_options() { return kOptions; }

}  // namespace shardsmith
