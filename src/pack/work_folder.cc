#include "pack/work_folder.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "dataset/manifest_json.h"
#include "dataset/plan_status.h"
#include "formats/arrow_ipc/schema.h"
#include "shardsmith/runtime.h"

namespace shardsmith {
namespace {

constexpr std::string_view kPlanFile = "plan.json";
constexpr std::string_view kStopFile = "stopped";

// A file that was cut off by a power failure, under --no-sync, counts as absent.
template <typename Read>
auto read_json(const std::string& path, Read read) -> std::optional<decltype(read(Json()))> {
  if (!io::exists(path)) return std::nullopt;
  try {
    return read(parse_json(io::read_file(path)));
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

Json task_json(const Task& task) {
  Json spans = Json::array();
  for (const auto& [input, span] : task) spans.emplace_back(span)["input"] = input;
  return spans;
}

Task parse_task(const Json& spans) {
  Task task;
  for (const Json& span : spans) task.push_back({span.at("input"), span});
  return task;
}

Receipt parse_receipt(const Json& json) {
  Receipt receipt{.spans = parse_task(json.at("spans")),
                  .shards = json.at("shards"),
                  .has_narrow_shards = json.at("has_narrow_shards"),
                  .type_places = json.at("type_places"),
                  .reject_kinds = json.at("reject_kinds"),
                  .rejects = json.at("rejects"),
                  .synced = json.at("synced"),
                  .blobs = json.value("blobs", Json::array()),
                  .trees = json.value("trees", ""),
                  .tallies = json.value("tallies", Tallies())};
  if (const std::string schema = json.at("schema"); !schema.empty() || !receipt.shards.empty())
    receipt.schema = decode_schema(schema);
  return receipt;
}

}  // namespace

std::string Plan::difference(const Plan& other) const {
  if (version != other.version) return fmt::format("shardsmith {}", version);
  if (recipe != other.recipe) return fmt::format("another command, for {}", recipe);
  if (inputs != other.inputs || range.begin != other.range.begin || range.end != other.range.end) {
    return "other inputs";
  }
  if (Json::parse(options) != Json::parse(other.options))
    return "another " + differing_flags(options, other.options);
  if (root != other.root) return "another --root";
  if (overwrites != other.overwrites) return "another choice of --append or --overwrite";
  return survey != other.survey ? "inputs that have changed since" : "";
}

WorkFolder::WorkFolder(const DatasetFolder& folder, int64_t revision, io::Sync sync)
    : path_(folder.work_folder(revision)), sync_(sync) {}

std::optional<Plan> WorkFolder::plan() const {
  return read_json(file(kPlanFile), [](const Json& json) {
    const std::string options = dump(json.at("options"));
    recorded_options(options);  // Throws if they are damaged.
    return Plan{json.at("version"),    json.at("recipe"),       options,
                json.at("inputs"),     json.at("root"),         {json.at("begin"), json.at("end")},
                json.at("overwrites"), json.value("survey", "")};
  });
}

void WorkFolder::discard() const {
  // Without its plan, nothing that is left here is ever used.
  if (io::exists(file(kPlanFile))) io::remove_file(file(kPlanFile));
  io::remove_tree(path_);
}

void WorkFolder::start(const Plan& plan) const {
  discard();
  io::make_folders(path_);
  io::sync_way_to(path_, sync_);
  const Json json = {{"version", plan.version},
                     {"recipe", plan.recipe},
                     {"options", Json::parse(plan.options)},
                     {"inputs", plan.inputs},
                     {"root", plan.root},
                     {"begin", plan.range.begin},
                     {"end", plan.range.end},
                     {"overwrites", plan.overwrites},
                     {"survey", plan.survey}};
  io::replace_file(file(kPlanFile), dump(json), file("plan.staged"), sync_);
}

std::optional<Job> WorkFolder::job() const {
  const std::string path = file(kJobFile);
  if (!io::exists(path)) return std::nullopt;
  try {
    const Json head = parse_json(io::read_file(path));
    Job job{.id = head.at("id")};
    if (const std::string planner = head.at("version"); planner != version()) {
      fail<ConflictError>("the pack was planned by shardsmith {}, and this is {}",
                          printable(planner), version());
    }
    // MessagePack holds paths that are not UTF-8.
    const std::string contents = io::read_file(file(job.id + ".job"));
    if (checksum(contents) != job.id) {
      fail<DataError>("the plan in {} is damaged, so plan the pack again", path_);
    }
    const Json json = Json::from_msgpack(contents);
    job.kind = json.at("kind");
    job.working_folder = json.at("working_folder");
    json.at("sizes").get_to(job.sizes);
    json.at("packed").get_to(job.packed);
    for (const Json& input : json.at("inputs")) {
      job.inputs.emplace_back(input.at(0).get<std::string>()).split = input.at(1);
      if (input.size() > 2) job.inputs.back().view_steps = input.at(2);
    }
    job.options = json.at("options");
    for (const Json& spans : json.at("tasks")) job.tasks.push_back(parse_task(spans));
    return job;
  } catch (const Json::exception& error) {
    fail<DataError>("the plan in {} is damaged, so plan the pack again: {}", path_, error.what());
  }
}

void WorkFolder::write_job(Job& job) const {
  Json json = {{"kind", job.kind},
               {"options", job.options},
               {"working_folder", job.working_folder},
               {"sizes", job.sizes},
               {"packed", job.packed}};
  for (const Input& input : job.inputs)
    json["inputs"].push_back(Json::array({input.path, input.split, input.view_steps}));
  for (const Task& task : job.tasks) json["tasks"].push_back(task_json(task));
  std::string contents;
  Json::to_msgpack(json, contents);
  job.id = checksum(contents);
  replace(job.id + ".job", contents);
  io::make_folders(shared_as(job.id).scratch_folder());
  replace(kJobFile,
          dump({{"version", std::string(version())}, {"id", job.id}, {"tasks", job.tasks.size()}}));
}

WorkFolder WorkFolder::shared_as(const std::string& job) const {
  WorkFolder shared = *this;
  shared.job_ = job;
  return shared;
}

io::OutputFile WorkFolder::create(std::string_view name) const {
  return {file(name), sync_, job_.empty() ? "" : scratch_file()};
}

void WorkFolder::replace(std::string_view name, std::string_view contents) const {
  io::replace_file(file(name), contents, job_.empty() ? file(name) + ".staged" : scratch_file(),
                   sync_);
}

bool WorkFolder::is_whole(const ShardEntry& staged, bool synced) const {
  const std::string path = file(staged.path);
  const io::Status status = io::status(path);
  if (status.kind != io::Kind::kFile || status.size != staged.bytes) return false;
  if (synced) return true;
  try {
    io::sync_path(path, sync_);
  } catch (const StorageError&) {
    // Linux then takes the pages for written: they read well, and another sync would succeed.
    io::remove_file(path);
    throw;
  }
  return io::checksum_file(path) == staged.checksum;
}

std::optional<Receipt> WorkFolder::receipt(int64_t task) const {
  std::optional<Receipt> found = read_json(file(receipt_name(task)), parse_receipt);
  if (!found) return std::nullopt;
  const auto whole = [&](const ShardEntry& staged) {
    return staged.path.empty() || is_whole(staged, found->synced);
  };
  for (const auto& [path, bytes, checksum] : found->blobs) {
    if (!whole({staged_blob_name(path), "", 0, bytes, checksum})) return std::nullopt;
  }
  return std::ranges::all_of(found->shards, whole) && whole(found->rejects) ? found : std::nullopt;
}

void WorkFolder::remove_receipt(int64_t task) const {
  if (!io::exists(file(receipt_name(task)))) return;
  io::remove_file(file(receipt_name(task)));
  io::sync_path(path_, sync_);
}

bool WorkFolder::has_receipts() const {
  return std::ranges::any_of(
      io::list(path_), [](const io::Entry& entry) { return entry.name.ends_with(".receipt"); });
}

void WorkFolder::write_receipt(int64_t task, const Receipt& receipt) const {
  const Json json = {{"spans", task_json(receipt.spans)},
                     {"schema", receipt.schema ? encode_schema(*receipt.schema) : ""},
                     {"shards", receipt.shards},
                     {"has_narrow_shards", receipt.has_narrow_shards},
                     {"type_places", receipt.type_places},
                     {"reject_kinds", receipt.reject_kinds},
                     {"rejects", receipt.rejects},
                     {"blobs", receipt.blobs},
                     {"trees", receipt.trees},
                     {"tallies", receipt.tallies},
                     {"synced", sync_ == io::Sync::kYes}};
  replace(receipt_name(task), dump(json));
}

std::optional<std::string> WorkFolder::stop_reason() const {
  return io::exists(file(kStopFile)) ? std::optional(io::read_file(file(kStopFile))) : std::nullopt;
}

void WorkFolder::set_stop_reason(const std::optional<std::string>& reason) const {
  if (reason) {
    io::replace_file(file(kStopFile), *reason, file("stopped.staged"), sync_);
  } else {
    io::remove_file(file(kStopFile));
  }
}

}  // namespace shardsmith
