#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "base/units.h"
#include "simulation/piece.h"

namespace shardsmith {
namespace {

using cgns::children_of;
using cgns::Tree;

class Doubt : public DataError {
 public:
  using DataError::DataError;
};

std::vector<int32_t> positions_below(size_t count) {
  std::vector<int32_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

bool are_distinct(const std::vector<double>& times) {
  return std::ranges::none_of(times, [](double time) { return std::isnan(time); }) &&
         std::set(times.begin(), times.end()).size() == times.size();
}

class StepFinder {
 public:
  explicit StepFinder(const Tree& tree) : tree_(tree) {}

  Steps find() {
    std::vector<Base> bases;
    for (const size_t node : labelled(0, {"CGNSBase_t"})) {
      if (Base base = read_base(node); !base.times.empty()) bases.push_back(std::move(base));
    }
    Steps steps{.counted = std::ranges::any_of(bases, &Base::counted)};
    std::map<double, int32_t> numbers;
    for (Base& base : bases) {
      if (base.counted != steps.counted) throw Doubt("only some of its bases have TimeValues");
      for (const double time : base.times) {
        const auto [place, is_new] = numbers.emplace(time, steps.times.size());
        if (is_new) steps.times.push_back(time);
        base.steps.push_back(place->second);
      }
      owners_[base.node] = {base.steps.begin(), base.steps.end()};
    }
    if (steps.times.size() <= 1) {
      steps.nodes = {positions_below(tree_.size())};
      return steps;
    }
    bool divided = bases.size() > 1 && bases[0].times.size() < steps.times.size();
    for (const Base& base : bases) divided = (base.times.size() > 1 && divide(base)) || divided;
    if (!divided) fail<Doubt>("it lists {} steps, but no node belongs to one", steps.times.size());
    steps.nodes = distribute(steps.times.size());
    return steps;
  }

 private:
  struct Base {
    size_t node;
    size_t iterative = 0;
    std::vector<double> times;
    bool counted = false;
    /// Where each of its times stands among the sample's.
    std::vector<int32_t> steps;
  };

  std::vector<size_t> labelled(size_t parent,
                               std::initializer_list<std::string_view> labels) const {
    std::vector<size_t> nodes = children_of(tree_, parent);
    std::erase_if(nodes, [&](size_t node) { return !is_one_of(tree_[node].label, labels); });
    return nodes;
  }

  cgns::LazyValue value_named(size_t parent, std::string_view name) const {
    for (const size_t child : children_of(tree_, parent)) {
      if (tree_[child].name() == name) return tree_[child].value;
    }
    return {};
  }

  Base read_base(size_t node) const {
    const std::vector<size_t> found = labelled(node, {"BaseIterativeData_t"});
    if (found.empty()) return {node};
    // PLAID adds one of its own, which says which step of another's list the tree is.
    const auto own = std::ranges::find(found, "Time", [&](size_t i) { return tree_[i].name(); });
    Base base{node, own != found.end() ? *own : found[0]};
    base.times = cgns::numbers_of(value_named(base.iterative, "TimeValues"));
    const bool has_times = !base.times.empty();
    if (!has_times || !are_distinct(base.times)) {
      base.counted = true;
      base.times = cgns::numbers_of(value_named(base.iterative, "IterationValues"));
      if (has_times && base.times.empty()) throw Doubt("its TimeValues repeat");
    }
    if (!are_distinct(base.times)) throw Doubt("its IterationValues repeat");
    const std::vector<double> count = cgns::numbers_of(tree_[base.iterative].value);
    if (base.times.empty() && count.size() == 1 && count[0] > 1) {
      if (count[0] > static_cast<double>(tree_.size())) throw Doubt("it has more steps than nodes");
      base.times.resize(static_cast<size_t>(count[0]));
      std::iota(base.times.begin(), base.times.end(), 0.0);
    }
    return base;
  }

  // `names` has the same number of entries for each step. Returns whether any named a node.
  bool claim(const Base& base, const std::vector<std::string>& names,
             const std::vector<size_t>& nodes) {
    if (names.size() % base.steps.size() != 0) return false;
    std::unordered_map<std::string_view, size_t> by_name;
    for (const size_t node : nodes) by_name[tree_[node].name()] = node;
    bool claimed = false;
    for (size_t i = 0; i < names.size(); ++i) {
      const auto found = by_name.find(names[i]);
      if (found == by_name.end()) continue;
      owners_[found->second].insert(base.steps[i / (names.size() / base.steps.size())]);
      claimed = true;
    }
    return claimed;
  }

  [[noreturn]] void doubt_step_of(size_t node, const Base& base) const {
    fail<Doubt>("nothing says which of its {} steps '{}' belongs to", base.steps.size(),
                printable(tree_[node].path));
  }

  // Solutions that no pointer names are taken by the numbers in their names, if a series has one
  // for each step, and agrees with the pointers that there are.
  bool claim_series(const Base& base, size_t zone) {
    std::map<std::string, std::multimap<double, size_t>> series;
    const std::vector<size_t> solutions = labelled(zone, {"FlowSolution_t", "ParticleSolution_t"});
    for (const size_t node : solutions) {
      const NumberedName name = split_number(tree_[node].name());
      series[name.stem].emplace(name.number.value_or(0), node);
    }
    const auto is_owned = [&](size_t node) { return owners_.contains(node); };
    for (const auto& [stem, members] : series) {
      const auto stray =
          std::ranges::find_if_not(members, is_owned, [](auto& m) { return m.second; });
      if (stray == members.end() || members.size() == 1) continue;
      bool fits = members.size() == base.steps.size();
      for (size_t step = 0; const auto& [number, node] : members) {
        if (!fits) break;
        const std::set<int32_t> own = {base.steps[step++]};
        fits = members.count(number) == 1 && owners_.emplace(node, own).first->second == own;
      }
      if (!fits) doubt_step_of(stray->second, base);
    }
    const bool any = std::ranges::any_of(solutions, is_owned);
    if (!any && !solutions.empty() && !is_owned(zone)) doubt_step_of(solutions[0], base);
    return any;
  }

  bool divide(const Base& base) {
    const std::vector<size_t> zones = labelled(base.node, {"Zone_t", "ParticleZone_t"});
    bool divided = claim(base, cgns::names_of(value_named(base.iterative, "ZonePointers")), zones);
    for (const size_t zone : zones) {
      const std::vector<size_t> children = children_of(tree_, zone);
      for (const size_t data : labelled(zone, {"ZoneIterativeData_t", "ParticleIterativeData_t"})) {
        for (const size_t list : children_of(tree_, data)) {
          if (!tree_[list].name().ends_with("Pointers")) continue;
          const std::vector<std::string> names = cgns::names_of(tree_[list].value);
          divided = (names.size() == base.steps.size() && claim(base, names, children)) || divided;
        }
      }
      divided = claim_series(base, zone) || divided;
    }
    return divided;
  }

  std::vector<std::vector<int32_t>> distribute(size_t count) const {
    constexpr size_t kMostPlaces = 250'000'000;
    std::vector<std::vector<int32_t>> nodes(count);
    // For each depth, the steps of the node that is open there.
    std::vector<std::vector<int32_t>> open(cgns::kDeepestNode + 2);
    open[0] = positions_below(count);
    size_t places = 0;
    for (size_t node = 0; node < tree_.size(); ++node) {
      const size_t depth = cgns::depth_of(tree_[node].path);
      std::vector<int32_t>& own = open[depth + 1];
      if (const auto owned = owners_.find(node); owned == owners_.end()) {
        own = open[depth];
      } else {
        own.assign(owned->second.begin(), owned->second.end());
        std::erase_if(own, [&](int32_t i) { return !std::ranges::binary_search(open[depth], i); });
      }
      if (own.empty()) fail<Doubt>("'{}' would be in no step", printable(tree_[node].path));
      places += own.size();
      if (places > kMostPlaces) throw Doubt("its steps have too many nodes");
      for (const int32_t step : own) nodes[step].push_back(static_cast<int32_t>(node));
    }
    return nodes;
  }

  const Tree& tree_;
  /// The steps of the nodes that are not simply in those of their parents.
  std::map<size_t, std::set<int32_t>> owners_;
};

}  // namespace

Steps find_steps(const Tree& tree) {
  try {
    return StepFinder(tree).find();
  } catch (const Doubt& doubt) {
    return {.nodes = {positions_below(tree.size())}, .doubt = doubt.what()};
  }
}

Piece piece_of_tree(cgns::Tree tree) {
  Steps steps = find_steps(tree);
  return {.nodes = std::move(tree), .steps = std::move(steps), .is_file = true};
}

Piece piece_at(double time, cgns::Tree tree) {
  std::vector<int32_t> all = positions_below(tree.size());
  return {.nodes = std::move(tree), .steps = {.times = {time}, .nodes = {std::move(all)}}};
}

NumberedName split_number(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t last = name.find_last_of(kDigits);
  if (last == std::string_view::npos) return {std::string(name)};
  size_t first = name.find_last_not_of(kDigits, last) + 1;
  if (first >= 2 && name[first - 1] == '.' && kDigits.find(name[first - 2]) != kDigits.npos) {
    first = name.find_last_not_of(kDigits, first - 2) + 1;
  }
  return {fmt::format("{}/{}", name.substr(0, first), name.substr(last + 1)),
          parse_number<double>(name.substr(first, last + 1 - first))};
}

}  // namespace shardsmith
