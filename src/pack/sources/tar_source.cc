// WebDataset: consecutive members whose names agree up to the first dot of their last part are one
// sample, and what follows that dot names the column.

#include <algorithm>
#include <map>
#include <utility>

#include "base/json_text.h"
#include "base/text.h"
#include "columns/builders.h"
#include "formats/image/image.h"
#include "formats/tar/tar_reader.h"
#include "io/folder.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

constexpr int64_t kLargestMember = INT32_MAX - kChunkBytes;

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
};

// The member that becomes `image`: the one asked for, else the first whose whole suffix is an
// image's, else the first whose last extension is.
const Member* main_image(const Sample& sample, const Settings& settings) {
  const auto rank = [&](const Member& member) {
    if (member.suffix == ascii_lower(settings.image_column)) return 0;
    if (!settings.image_column.empty()) return 3;
    if (is_image_extension(member.suffix)) return 1;
    return is_image_extension(extension_of(member.name)) ? 2 : 3;
  };
  const auto best = std::ranges::min_element(sample.members, {}, rank);
  return best != sample.members.end() && rank(*best) < 3 ? &*best : nullptr;
}

class SampleColumns {
 public:
  explicit SampleColumns(const Settings& settings) : settings_(settings) {}

  // Returns what is wrong with the sample, or adds it.
  std::string add(Sample& sample) {
    if (!is_utf8(sample.key)) return "its name is not UTF-8";
    const Member* const image = main_image(sample, settings_);
    std::vector<Value> values = {{"key", sample.key, true}};
    for (Member& member : sample.members) {
      if (!is_utf8(member.name)) return "a member's name is not UTF-8";
      if (&member == image) {
        values.push_back({"file_name", member.name, true});
        values.push_back({settings_.image_column.empty() ? "image" : settings_.image_column,
                          member.contents, false});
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
    ++rows_;
    return "";
  }

  // `key` and `file_name` lead, and the rest follow by name, whatever the order of the members.
  BatchPtr finish() {
    arrow::FieldVector fields;
    std::vector<DataPtr> arrays;
    const auto take = [&](const std::string& name) {
      auto column = columns_.extract(name);
      if (!column) return;
      arrays.push_back(
          pad(column.mapped()).finish(column.mapped().is_text ? arrow::utf8() : arrow::binary()));
      fields.push_back(arrow::field(column.key(), arrays.back()->type));
    };
    take("key");
    take("file_name");
    while (!columns_.empty()) take(columns_.begin()->first);
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows_, std::move(arrays));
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
  Rows rows;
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
  TarSource(io::Reader bytes, const InputFile& input, const Settings& settings)
      : input_(input), settings_(settings), archive_(std::move(bytes)) {
    advance();
  }

  Chunk read(int64_t max_records, Hasher& digest) override {
    const auto samples = std::make_shared<std::vector<Sample>>();
    Chunk chunk{.decode = [samples, &settings = settings_] { return decode(*samples, settings); }};
    for (; next_ && chunk.records < max_records && chunk.bytes < kChunkBytes; ++chunk.records) {
      samples->push_back(read_sample(key_of(next_->name)));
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

  Sample read_sample(std::string key) {
    Sample sample{++samples_, std::move(key)};
    for (; next_ && key_of(next_->name) == sample.key; advance()) {
      const std::string& name = next_->name;
      if (!next_->is_plain_file || name == sample.key || next_->size > kLargestMember) {
        sample.problem =
            fmt::format("'{}' is not a plain file with an extension, of under 2 GB", as_utf8(name));
      } else {
        sample.members.push_back(
            {name, ascii_lower(name.substr(sample.key.size() + 1)), archive_.read()});
      }
    }
    return sample;
  }

  const InputFile& input_;
  const Settings& settings_;
  TarReader archive_;
  std::optional<TarMember> next_;
  int64_t samples_ = 0;
};

}  // namespace

std::unique_ptr<Source> tar_source(io::Reader bytes, const InputFile& input,
                                   const SourceContext& context) {
  return std::make_unique<TarSource>(std::move(bytes), input, context.settings);
}

}  // namespace shardsmith
