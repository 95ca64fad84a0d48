#include "pack/job.h"

#include "base/fail.h"
#include "base/hash.h"
#include "base/text.h"
#include "dataset/manifest_json.h"
#include "dataset/plan_status.h"
#include "shardsmith/runtime.h"

namespace shardsmith {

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
    job.options = json.at("options");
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
  Json json = {{"kind", kind},
               {"options", options},
               {"working_folder", working_folder},
               {"sizes", sizes},
               {"packed", packed}};
  for (const Input& input : inputs)
    json["inputs"].push_back(Json::array({input.path, input.split}));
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
