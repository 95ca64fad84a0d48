// A view as a MessagePack list of steps. Each is a name and its arguments, among which a dataset is
// the position of the step that made it. Only a plan holds these, behind its checksum.

#include <algorithm>

#include "base/json.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

template <typename Value>
std::optional<Value> unless_null(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<Value>());
}

Dataset take_step(const Json& step, const std::vector<Dataset>& made) {
  const std::string name = step.at(0);
  if (name == "open") {
    std::vector<std::string> paths;
    for (const Json& path : step.at(1))
      paths.emplace_back(path.get_binary().begin(), path.get_binary().end());
    return open(
        paths,
        {unless_null<std::string>(step.at(2)), unless_null<std::vector<std::string>>(step.at(3)),
         unless_null<std::string>(step.at(4)), unless_null<std::string>(step.at(5))});
  }
  if (name == "concat" || name == "mix") {
    std::vector<Dataset> parts;
    for (const Json& part : step.at(1)) parts.push_back(made.at(part));
    if (name == "concat") return concat(parts);
    MixOptions options{step.at(2), unless_null<int64_t>(step.at(3)), step.at(4)};
    for (const Json& phase : step.at(5)) options.phases.push_back({phase.at(0), phase.at(1)});
    return mix(parts, options);
  }
  const Dataset& rows = made.at(step.at(1));
  const Json& first = step.at(2);
  if (name == "select_columns") return rows.select_columns(first);
  if (name == "rename_columns") return rows.rename_columns(first);
  if (name == "shuffle") return rows.shuffle(first);
  if (name == "join")
    return rows.join(made.at(first), {step.at(3), step.at(4), step.at(5), step.at(6)});
  if (name == "slice") {
    return rows.select(Slice{unless_null<int64_t>(first), unless_null<int64_t>(step.at(3)),
                             unless_null<int64_t>(step.at(4)).value_or(1)});
  }
  std::vector<int64_t> numbers(first.get_binary().size() / sizeof(int64_t));
  std::copy_n(first.get_binary().data(), numbers.size() * sizeof(int64_t),
              reinterpret_cast<uint8_t*>(numbers.data()));
  return rows.select(std::move(numbers));
}

}  // namespace

Dataset view_of_steps(std::string_view steps) {
  std::vector<Dataset> made;
  for (const Json& step : Json::from_msgpack(steps)) made.push_back(take_step(step, made));
  return made.at(made.size() - 1);
}

}  // namespace shardsmith
