// WebDataset: consecutive members whose names agree up to the first dot of their last part are one
// sample, and what follows that dot names the column.

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "base/json_text.h"
#include "base/text.h"
#include "columns/builders.h"
#include "formats/tar/tar_reader.h"
#include "io/folder.h"
#include "pack/sources/sources.h"
#include "pack/sources/tar_images.h"

namespace shardsmith {
namespace {

constexpr int64_t kLargestMember = INT32_MAX - kChunkBytes;
// This much of an archive's start is looked at before a sample there gets a doubtful image.
constexpr int64_t kSurveySamples = 1000;
constexpr int64_t kSurveyBytes = 16 << 20;

struct Member {
  std::string name;
  std::string suffix;
  std::string contents;
};

struct Sample {
  int64_t number;
  std::string key;
  std::vector<Member> members;
  std::string problem;
  /// The member that becomes `image`.
  std::optional<size_t> image;
  /// Whether it has none, in an archive that holds images.
  bool lacks_image = false;
};

std::vector<std::string_view> suffixes_of(const Sample& sample) {
  std::vector<std::string_view> suffixes;
  suffixes.reserve(sample.members.size());
  for (const Member& member : sample.members) suffixes.emplace_back(member.suffix);
  return suffixes;
}

class SampleColumns {
 public:
  explicit SampleColumns(const Settings& settings) : settings_(settings) {}

  // Returns what is wrong with the sample, or adds it.
  std::string add(Sample& sample) {
    if (!is_utf8(sample.key)) return "its name is not UTF-8";
    const Member* const image = sample.image ? &sample.members[*sample.image] : nullptr;
    const std::string image_column =
        settings_.image_column.empty() ? "image" : settings_.image_column;
    std::vector<Value> values = {{"key", sample.key, true}};
    for (Member& member : sample.members) {
      if (!is_utf8(member.name)) return "a member's name is not UTF-8";
      if (&member == image) {
        values.push_back({"file_name", member.name, true});
        values.push_back({image_column, member.contents, false});
        continue;
      }
      const bool is_text =
          is_one_of(extension_of(member.name), {"txt", "text", "caption", "json", "cls"});
      if (is_text) {
        member.contents =
            io::transcoded(std::move(member.contents), member.name, settings_.encoding);
      }
      if (is_text && !is_utf8(member.contents)) {
        return fmt::format("'{}' is not UTF-8; --encoding names another encoding", member.name);
      }
      const bool is_caption = member.suffix == "txt" && !has_suffix(sample, "caption");
      values.push_back({is_caption ? "caption" : member.suffix, member.contents, is_text});
    }
    for (const Value& value : values) {
      if (std::ranges::count(values, value.column, &Value::column) > 1) {
        return fmt::format("it has two members for the column '{}'", value.column);
      }
    }
    for (const Value& value : values) {
      Column& column = columns_[value.column];
      column.is_text = column.is_text && value.is_text;
      pad(column).append(value.bytes);
    }
    if (sample.lacks_image) {
      columns_.try_emplace("file_name");
      columns_[image_column].is_text = false;
    }
    ++rows_;
    return "";
  }

  // `key` and `file_name` lead, and the rest follow by name, whatever the order of the members.
  BatchPtr finish() {
    Columns taken;
    const auto take = [&](const std::string& name) {
      auto column = columns_.extract(name);
      if (!column) return;
      taken.add(
          column.key(),
          pad(column.mapped()).finish(column.mapped().is_text ? arrow::utf8() : arrow::binary()));
    };
    take("key");
    take("file_name");
    while (!columns_.empty()) take(columns_.begin()->first);
    return taken.finish(rows_);
  }

 private:
  struct Value {
    std::string column;
    std::string_view bytes;
    bool is_text;
  };
  struct Column {
    BytesColumn values;
    bool is_text = true;
  };

  static bool has_suffix(const Sample& sample, std::string_view suffix) {
    return std::ranges::count(sample.members, suffix, &Member::suffix) > 0;
  }

  BytesColumn& pad(Column& column) const {
    while (column.values.length() < rows_) column.values.append_null();
    return column.values;
  }

  const Settings& settings_;
  std::map<std::string, Column> columns_;
  int64_t rows_ = 0;
};

Rows decode(std::vector<Sample>& samples, const Settings& settings) {
  SampleColumns columns(settings);
  Rows rows{.names_own_files = true};
  for (Sample& sample : samples) {
    try {
      if (sample.problem.empty()) sample.problem = columns.add(sample);
    } catch (const DataError& error) {
      sample.problem = error.what();
    }
    if (sample.problem.empty()) {
      rows.lines.push_back(sample.number);
    } else {
      rows.rejects.push_back({sample.number, "malformed", sample.problem, sample.key});
    }
  }
  rows.batch = columns.finish();
  return rows;
}

class TarSource : public Source {
 public:
  TarSource(io::Reader bytes, const InputFile& input, const SourceContext& context)
      : input_(input),
        settings_(context.settings),
        archive_(std::move(bytes)),
        images_(ascii_lower(settings_.image_column), input.name, *context.warnings) {
    advance();
  }

  Chunk read(int64_t max_records, Hasher& digest) override {
    const auto samples = std::make_shared<std::vector<Sample>>();
    Chunk chunk{.decode = [samples, &settings = settings_] { return decode(*samples, settings); }};
    for (; (next_ || !ahead_.empty()) && chunk.records < max_records && chunk.bytes < kChunkBytes;
         ++chunk.records) {
      samples->push_back(next_sample());
      digest.add_item(samples->back().key);
      for (const Member& member : samples->back().members) {
        digest.add_item(member.suffix);
        digest.add_item(member.contents);
        chunk.bytes += std::ssize(member.contents);
      }
    }
    return chunk;
  }

  double fraction() const override { return fraction_of(input_, archive_.file_position()); }

 private:
  void advance() {
    do {
      next_ = archive_.next();
    } while (next_ &&
             (io::is_litter(io::name_of(next_->name)) || next_->name.starts_with("__MACOSX/")));
    if (next_ && next_->name.starts_with("./")) next_->name.erase(0, 2);
  }

  static std::string key_of(const std::string& name) {
    return name.substr(0, name.find('.', name.rfind('/') + 1));
  }

  // How far this reads ahead depends only on the archive, so neither threads nor resuming change
  // it.
  Sample next_sample() {
    if (ahead_.empty()) read_sample();
    if (!images_.is_plain(suffixes_of(ahead_.front()))) {
      while (next_ && samples_ < kSurveySamples && bytes_ < kSurveyBytes) read_sample();
    }
    Sample sample = std::move(ahead_.front());
    ahead_.pop_front();
    sample.image = images_.choose(suffixes_of(sample));
    sample.lacks_image = !sample.image && images_.has_images();
    return sample;
  }

  void read_sample() {
    if (!next_) return;
    Sample& sample = ahead_.emplace_back(Sample{++samples_, key_of(next_->name)});
    for (; next_ && key_of(next_->name) == sample.key; advance()) {
      const std::string& name = next_->name;
      if (!next_->is_plain_file || name == sample.key || next_->size > kLargestMember) {
        sample.problem =
            fmt::format("'{}' is not a plain file with an extension, of under 2 GB", as_utf8(name));
      } else {
        sample.members.push_back(
            {name, ascii_lower(name.substr(sample.key.size() + 1)), archive_.read()});
        bytes_ += next_->size;
      }
    }
    images_.learn(suffixes_of(sample));
  }

  const InputFile& input_;
  const Settings& settings_;
  TarReader archive_;
  TarImages images_;
  std::optional<TarMember> next_;
  std::deque<Sample> ahead_;
  /// Read from the archive so far.
  int64_t samples_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Source> tar_source(io::Reader bytes, const InputFile& input,
                                   const SourceContext& context) {
  return std::make_unique<TarSource>(std::move(bytes), input, context);
}

}  // namespace shardsmith
