#pragma once

// A VTK XML file and its arrays. Everything here throws DataError, without the file's name.

#include <pugixml.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/codecs.h"

namespace shardsmith::vtk {

/// A file's arrays may together be this many times its size. zlib reaches 1,032.
constexpr int64_t kMostExpansion = 1100;
constexpr int64_t kMostComponents = 4096;

struct DataArray {
  std::string name;
  /// One that CGNS has: narrower integers become int32. Each text is padded with blanks to
  /// `components` characters.
  std::string dtype;
  int64_t components = 1;
  /// Little-endian, a tuple after another.
  std::string bytes;

  int64_t item_bytes() const { return dtype.back() - '0'; }
  int64_t tuple_bytes() const { return components * item_bytes(); }
  int64_t tuples() const { return std::ssize(bytes) / tuple_bytes(); }
  std::vector<int64_t> integers() const;
};

/// For one thread. The contents must outlive it.
class Document {
 public:
  explicit Document(std::string_view contents);

  /// Such as "UnstructuredGrid" or "Collection", and the element of that name.
  std::string_view type() const { return root_.attribute("type").value(); }
  pugi::xml_node body() const { return root_.child(root_.attribute("type").value()); }
  double version() const { return root_.attribute("version").as_double(); }

  /// `tuples` is how many it must have, or -1.
  DataArray read(pugi::xml_node element, int64_t tuples);

 private:
  class Stream;
  struct Type;

  std::string read_values(pugi::xml_node element, const Type& type, int64_t count);
  std::string read_binary(Stream stream);
  int64_t read_size(Stream& stream) const;
  void spend(int64_t bytes);

  pugi::xml_document xml_;
  pugi::xml_node root_;
  std::string_view appended_;
  int64_t allowance_;
  bool is_big_endian_ = false;
  Codecs codecs_;
};

/// An attribute that is a count. Throws if it is missing or anything else.
int64_t count_in(pugi::xml_node element, const char* attribute);

}  // namespace shardsmith::vtk
