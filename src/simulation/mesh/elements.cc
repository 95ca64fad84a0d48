#include "simulation/mesh/elements.h"

#include <algorithm>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"

namespace shardsmith::mesh {
namespace {

void sort_distinct(std::vector<int64_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
}

}  // namespace

// What takes a pass over a section whose elements differ in length.
struct Section::Index {
  /// Only if the file has no offsets.
  std::vector<int64_t> starts;
  std::vector<ElementRun> runs;

  int64_t bytes() const { return (8 * std::ssize(starts)) + (24 * std::ssize(runs)); }
};

void Section::identify(const StepTree& tree, const StoredNode* node, Hasher& key) {
  add_value(key, node);
  for (const char* name :
       {"ElementRange", "ElementConnectivity", "ElementStartOffset", "ParentElements"}) {
    add_value(key, tree.named(node, name));
  }
  add_value(key, tree.labelled(node, "Rind_t"));
}

Section::Section(const StepTree& tree, const StoredNode* node, int64_t vertices,
                 const MeshCache& cache)
    : node_(node),
      vertices_(vertices),
      entries_(tree.integers(tree.named(node, "ElementConnectivity"))),
      offsets_(tree.integers(tree.named(node, "ElementStartOffset"))) {
  const Integers head = tree.integers(node);
  const Integers range = tree.integers(tree.named(node, "ElementRange"));
  number_ = head.size() > 0 ? head[0] : 0;
  type_ = cgns::element_type(number_);
  if (type_ == nullptr && number_ != cgns::kMixed && !has_polygons() && !has_polyhedra()) {
    fail<DataError>("'{}' has elements of type {}, which CGNS does not define",
                    printable(node->path), number_);
  }
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] - 1 || range[1] > INT64_MAX / 256) {
    fail<DataError>("'{}' has no ElementRange from a first number to a last",
                    printable(node->path));
  }
  first_ = range[0];
  size_ = range[1] - range[0] + 1;
  if (type_ != nullptr
          ? entries_.size() != size_ * type_->nodes
          : entries_.size() < size_ || (offsets_.size() > 0 && offsets_.size() <= size_)) {
    refuse_entries();
  }
  runs_ = {{0, size_, type_ != nullptr ? type_->shape->dimension : has_polygons() ? 2 : 3}};
  if (type_ == nullptr && (number_ == cgns::kMixed || offsets_.size() == 0)) {
    Hasher key;
    key.add_item("index");
    identify(tree, node, key);
    index_ = cache.get(key.digest(), [this] { return scan(); });
    if (number_ == cgns::kMixed) runs_ = index_->runs;
  }
  if (const Integers rind = tree.integers(tree.labelled(node, "Rind_t")); rind.size() == 2) {
    for (ElementRun& run : runs_) {
      const int64_t end =
          std::min(run.first + run.count, size_ - std::clamp<int64_t>(rind[1], 0, size_));
      run.first = std::max(run.first, rind[0]);
      run.count = end - run.first;
    }
  }
  std::erase_if(runs_, [](const ElementRun& run) { return run.count <= 0; });
}

// Without offsets, each element starts with its type if they are mixed, and else with its length.
Section::Index Section::scan() const {
  Index index;
  const bool has_offsets = offsets_.size() > 0;
  if (!has_offsets) index.starts = {0};
  for (int64_t i = 0; i < size_; heartbeat_at(i++)) {
    const int64_t start = has_offsets ? offsets_[i] : index.starts.back();
    if (start < 0 || start >= entries_.size()) refuse_entries();
    int64_t length = entries_[start];
    if (number_ == cgns::kMixed) {
      const cgns::ElementType* const type = cgns::element_type(length);
      if (type == nullptr) refuse_entries();
      length = type->nodes;
      if (index.runs.empty() || index.runs.back().dimension != type->shape->dimension) {
        index.runs.push_back({i, 0, type->shape->dimension});
      }
      ++index.runs.back().count;
    }
    if (length < 0 || length >= entries_.size() - start) refuse_entries();
    if (!has_offsets) index.starts.push_back(start + 1 + length);
  }
  if (!has_offsets && index.starts.back() != entries_.size()) refuse_entries();
  return index;
}

Element Section::varying_at(int64_t i) const {
  if (offsets_.size() > 0) return between(offsets_[i], offsets_[i + 1]);
  return between(index_->starts[i] + (number_ == cgns::kMixed ? 0 : 1), index_->starts[i + 1]);
}

Element Section::between(int64_t start, int64_t end) const {
  if (start < 0 || end < start || end > entries_.size()) refuse_entries();
  if (number_ != cgns::kMixed) return {nullptr, start, end - start};
  const cgns::ElementType* const type = end > start ? cgns::element_type(entries_[start]) : nullptr;
  if (type == nullptr || type->nodes != end - start - 1) refuse_entries();
  return {type, start + 1, type->nodes};
}

void Section::refuse_vertex(int64_t number) const {
  fail<DataError>("'{}' names vertex {}, and its zone has those from 1 to {}",
                  printable(node_->path), number, vertices_);
}

void Section::refuse_entries() const {
  fail<DataError>("the connectivity of '{}', {} numbers, is not that of {} elements of type {}",
                  printable(node_->path), entries_.size(), size_, number_);
}

struct Elements::CellFaces {
  /// A cell's number in the file and a face's, sorted. Files count cells from 1, or after the
  /// faces.
  std::vector<std::pair<int64_t, int64_t>> pairs;

  int64_t cells() const { return pairs.empty() ? 0 : pairs.back().first - pairs[0].first + 1; }
  int64_t bytes() const { return 16 * std::ssize(pairs); }
};

Elements::CellFaces Elements::faces_by_parents(const StepTree& tree) const {
  CellFaces found;
  for (const Section& section : sections_) {
    const Integers parents = section.parents(tree);
    if (!section.has_polygons() || parents.size() != 2 * section.size()) continue;
    for (int64_t i = 0; i < parents.size(); heartbeat_at(i++)) {
      if (parents[i] > 0)
        found.pairs.emplace_back(parents[i], section.first() + (i % section.size()));
    }
  }
  std::ranges::sort(found.pairs);
  return found;
}

Elements::Elements(const Mesh& mesh, const Zone& zone, const MeshCache& cache) : zone_(zone) {
  int highest = 0;
  for (const StoredNode* node : mesh.tree.children(zone.node, "Elements_t")) {
    if (zone.is_structured) break;
    sections_.emplace_back(mesh.tree, node, zone.vertices[0], cache);
    for (const ElementRun& run : sections_.back().runs())
      highest = std::max(highest, run.dimension);
  }
  std::erase_if(sections_, [](const Section& section) { return section.size() == 0; });
  std::ranges::stable_sort(sections_, {}, &Section::first);
  int64_t cells = 0;
  for (const Section& section : sections_) {
    for (const ElementRun& run : section.runs()) {
      if (run.dimension != highest) continue;
      cell_runs_.emplace_back(cells, section.first() + run.first);
      cells += run.count;
    }
  }
  cell_runs_.emplace_back(cells, 0);
  if (has_cells() || highest != 2) return;
  Hasher key;
  key.add_item("parents");
  for (const StoredNode* node : mesh.tree.children(zone.node, "Elements_t")) {
    Section::identify(mesh.tree, node, key);
  }
  cell_faces_ = cache.get(key.digest(), [&] { return faces_by_parents(mesh.tree); });
}

bool Elements::has_cells() const {
  if (cell_faces_) return cell_faces_->cells() == zone_.cells[0];
  return zone_.is_structured || cell_runs_.back().first == zone_.cells[0];
}

const Section& Elements::section_of(int64_t number) const {
  const auto after = std::ranges::upper_bound(sections_, number, {}, &Section::first);
  const auto has = [&](const Section& one) { return number - one.first() < one.size(); };
  if (after == sections_.begin() || !has(*(after - 1))) {
    fail<DataError>("the zone '{}' has no element {}", printable(zone_.node->path), number);
  }
  if (after - 1 != sections_.begin() && has(*(after - 2))) {
    fail<DataError>("two sections of the zone '{}' have an element {}", printable(zone_.node->path),
                    number);
  }
  return *(after - 1);
}

void Elements::add_face(int64_t number, std::vector<int64_t>& vertices) const {
  const Section& section = section_of(number);
  if (section.has_polyhedra()) {
    fail<DataError>("in the zone '{}', element {} is a face and a polyhedron",
                    printable(zone_.node->path), number);
  }
  const Element face = section.at(number - section.first());
  for (int64_t i = 0; i < face.count; ++i) vertices.push_back(section.vertex(face.start + i));
}

void Elements::vertices_of_element(int64_t number, std::vector<int64_t>& vertices) const {
  vertices.clear();
  const Section& section = section_of(number);
  const Element element = section.at(number - section.first());
  for (int64_t i = element.start; i < element.start + element.count; ++i) {
    if (section.has_polyhedra()) {
      // The sign says which way the face looks.
      add_face(std::abs(std::max(section.entry(i), -INT64_MAX)), vertices);
    } else {
      vertices.push_back(section.vertex(i));
    }
  }
  sort_distinct(vertices);
}

void Elements::vertices_of_cell(int64_t cell, std::vector<int64_t>& vertices) const {
  if (cell_faces_) {
    vertices.clear();
    const auto& pairs = cell_faces_->pairs;
    for (const auto& [parent, face] : std::ranges::equal_range(
             pairs, pairs[0].first + cell, {}, &std::pair<int64_t, int64_t>::first)) {
      add_face(face, vertices);
    }
    return sort_distinct(vertices);
  }
  if (!zone_.is_structured) {
    const auto run = std::ranges::upper_bound(cell_runs_, std::pair(cell, INT64_MAX)) - 1;
    return vertices_of_element(run->second + cell - run->first, vertices);
  }
  vertices = {0};
  int64_t stride = 1;
  for (size_t axis = 0; axis < zone_.cells.size(); stride *= zone_.vertices[axis++]) {
    for (int64_t& vertex : vertices) vertex += (cell % zone_.cells[axis]) * stride;
    cell /= zone_.cells[axis];
    const size_t before = zone_.vertices[axis] > 1 ? vertices.size() : 0;
    for (size_t i = 0; i < before; ++i) vertices.push_back(vertices[i] + stride);
  }
}

}  // namespace shardsmith::mesh
