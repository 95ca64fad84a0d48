#include "pack/job.h"

#include "base/fail.h"
#include "base/hash.h"
#include "base/text.h"
#include "dataset/manifest_json.h"
#include "dataset/plan_status.h"
#include "shardsmith/runtime.h"

namespace shardsmith {
namespace {

void visit_job_options(auto& o, const auto& visit) {
  visit(o.format, o.shard_rows, o.shard_size, o.split, o.validation, o.test, o.id_column, o.append,
        o.overwrite, o.max_rejects, o.encoding, o.delimiter, o.column_type, o.input_name, o.root,
        o.image_column, o.hf_images, o.text_column, o.bos, o.eos, o.drop_text, o.lines,
        o.array_column, o.name, o.layout.chunks, o.layout.blocks, o.layout.patch, o.layout.codec,
        o.layout.level, o.layout.filters, o.sample_column, o.sample_per, o.float32, o.no_sync,
        o.config);
}

void visit_origin(auto& origin, const auto& visit) {
  auto& o = origin.options;
  visit(origin.path, o.pattern, o.bos_token, o.eos_token, o.parse_special);
}

template <typename T>
Json job_value(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? Json(*value) : Json();
  } else {
    return value;
  }
}

template <typename T>
void take_job_value(const Json& json, T& value) {
  if constexpr (requires { value.has_value(); }) {
    if (!json.is_null()) value = json.get<typename T::value_type>();
  } else {
    json.get_to(value);
  }
}

// Only the version that wrote a job reads it, so its values need no names.
auto writing_to(Json& list) {
  return [&list](const auto&... values) { list = Json::array({job_value(values)...}); };
}

auto reading_from(const Json& list) {
  return [&list](auto&... values) {
    size_t i = 0;
    (take_job_value(list.at(i++), values), ...);
  };
}

}  // namespace

std::optional<Job> Job::read(const WorkFolder& work) {
  const std::string path = work.file(kJobFile);
  if (!io::exists(path)) return std::nullopt;
  try {
    const Json head = Json::parse(io::read_file(path));
    Job job{.version = head.at("version"), .id = head.at("id")};
    if (job.version != shardsmith::version()) {
      fail<ConflictError>("the pack was planned by shardsmith {}, and this is {}",
                          printable(job.version), shardsmith::version());
    }
    // MessagePack holds paths that are not UTF-8.
    const std::string contents = io::read_file(work.file(job.id + ".job"));
    if (checksum(contents) != job.id) {
      fail<DataError>("the plan in {} is damaged, so plan the pack again", work.path());
    }
    const Json json = Json::from_msgpack(contents);
    job.kind = json.at("kind");
    job.working_folder = json.at("working_folder");
    json.at("sizes").get_to(job.sizes);
    json.at("packed").get_to(job.packed);
    for (const Json& input : json.at("inputs")) {
      job.inputs.emplace_back(input.at(0).get<std::string>()).split = input.at(1);
    }
    visit_job_options(job.options, reading_from(json.at("options")));
    if (json.contains("tokenizer"))
      visit_origin(job.tokenizer.emplace(), reading_from(json.at("tokenizer")));
    for (const Json& spans : json.at("tasks")) {
      Task& task = job.tasks.emplace_back();
      for (const Json& span : spans) task.push_back({span.at("input"), span});
    }
    return job;
  } catch (const Json::exception& error) {
    fail<DataError>("the plan in {} is damaged, so plan the pack again: {}", work.path(),
                    error.what());
  }
}

void Job::write(const WorkFolder& work) {
  Json json = {
      {"kind", kind}, {"working_folder", working_folder}, {"sizes", sizes}, {"packed", packed}};
  for (const Input& input : inputs)
    json["inputs"].push_back(Json::array({input.path, input.split}));
  visit_job_options(options, writing_to(json["options"]));
  if (tokenizer) visit_origin(*tokenizer, writing_to(json["tokenizer"]));
  for (const Task& task : tasks) {
    Json& spans = json["tasks"].emplace_back();
    for (const auto& [input, span] : task) spans.emplace_back(span)["input"] = input;
  }
  std::string contents;
  Json::to_msgpack(json, contents);
  id = checksum(contents);
  work.replace(id + ".job", contents);
  io::make_folders(work.shared_as(id).scratch_folder());
  work.replace(kJobFile, dump({{"version", version}, {"id", id}, {"tasks", tasks.size()}}));
}

}  // namespace shardsmith
