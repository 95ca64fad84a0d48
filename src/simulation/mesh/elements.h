#pragma once

// A zone's elements, each read where it lies. Everything here throws DataError, naming the section,
// for numbers that contradict each other.

#include <memory>
#include <vector>

#include "formats/cgns/element_types.h"
#include "simulation/mesh/mesh_cache.h"
#include "simulation/mesh/zones.h"

namespace shardsmith::mesh {

struct Element {
  /// Null for a polygon, and for a polyhedron, whose entries are faces.
  const cgns::ElementType* type;
  /// Its entries in the section's connectivity.
  int64_t start;
  int64_t count;
};

/// Consecutive elements of one dimension.
struct ElementRun {
  int64_t first;
  int64_t count;
  int dimension;
};

/// An Elements_t node.
class Section {
 public:
  Section(const StepTree& tree, const StoredNode* node, int64_t vertices, const MeshCache& cache);

  /// Adds all that its elements follow from.
  static void identify(const StepTree& tree, const StoredNode* node, Hasher& key);

  bool has_polyhedra() const { return number_ == cgns::kPolyhedra; }
  bool has_polygons() const { return number_ == cgns::kPolygons; }
  /// The zone's number for its first element. Here they count from zero.
  int64_t first() const { return first_; }
  int64_t size() const { return size_; }
  /// Its elements, without its rind.
  const std::vector<ElementRun>& runs() const { return runs_; }

  Element at(int64_t i) const {
    return type_ != nullptr ? Element{type_, i * type_->nodes, type_->nodes} : varying_at(i);
  }
  /// The cells on one side of each face, and then those on the other. Zero is none.
  Integers parents(const StepTree& tree) const {
    return tree.integers(tree.named(node_, "ParentElements"));
  }
  int64_t entry(int64_t i) const { return entries_[i]; }
  /// That entry as a vertex, counted from zero.
  int64_t vertex(int64_t i) const {
    const int64_t number = entries_[i];
    if (number < 1 || number > vertices_) refuse_vertex(number);
    return number - 1;
  }

 private:
  struct Index;
  Index scan() const;
  Element varying_at(int64_t i) const;
  Element between(int64_t start, int64_t end) const;
  [[noreturn]] void refuse_vertex(int64_t number) const;
  [[noreturn]] void refuse_entries() const;

  const StoredNode* node_;
  int64_t vertices_;
  int64_t number_ = 0;
  const cgns::ElementType* type_ = nullptr;
  int64_t first_ = 0;
  int64_t size_ = 0;
  Integers entries_;
  /// ElementStartOffset, which files before CGNS 3.4 lack.
  Integers offsets_;
  std::shared_ptr<const Index> index_;
  std::vector<ElementRun> runs_;
};

/// Of a zone of either kind, which must outlive it.
class Elements {
 public:
  Elements(const Mesh& mesh, const Zone& zone, const MeshCache& cache);

  /// In the order of their elements' numbers.
  const std::vector<Section>& sections() const { return sections_; }
  /// Whether the elements of the highest dimension, or else the parents of its polygons, are as
  /// many as the zone has cells.
  bool has_cells() const;

  /// Each sets `vertices`, ascending and counted from zero. Cells count from zero, as their fields'
  /// values do, and elements by the file's numbers.
  void vertices_of_cell(int64_t cell, std::vector<int64_t>& vertices) const;
  void vertices_of_element(int64_t number, std::vector<int64_t>& vertices) const;

 private:
  struct CellFaces;
  CellFaces faces_by_parents(const StepTree& tree) const;
  const Section& section_of(int64_t number) const;
  void add_face(int64_t number, std::vector<int64_t>& vertices) const;

  const Zone& zone_;
  std::vector<Section> sections_;
  /// For each run of cells, its first cell and that one's element. The last has only the count.
  std::vector<std::pair<int64_t, int64_t>> cell_runs_;
  /// Of polyhedra that are known only as the parents of their faces.
  std::shared_ptr<const CellFaces> cell_faces_;
};

}  // namespace shardsmith::mesh
