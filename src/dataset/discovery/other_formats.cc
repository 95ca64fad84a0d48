#include "dataset/discovery/other_formats.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  std::string_view name;
  /// Each between spaces.
  std::string_view extensions;
  std::string_view signature;
  size_t offset = 0;
};

constexpr std::array<OtherFormat, 33> kOtherFormats = {{
    {"a VTK file", " vtu vtp vti vtr vts vtm vtk pvtu pvtp pvd ", "# vtk DataFile"},
    {"an XDMF file", " xdmf xmf "},
    {"a Gmsh mesh", " msh ", "$MeshFormat"},
    {"a surface mesh", " stl ply obj off glb gltf "},
    {"a NIfTI file", " nii ", "n+1\0"sv, 344},
    {"a DICOM file", " dcm dicom ", "\0DICM"sv, 127},
    {"an NRRD file", " nrrd nhdr ", "NRRD000"},
    {"a MetaImage file", " mha mhd "},
    {"an MRC file", " mrc "},
    {"a FITS file", " fits ", "SIMPLE  =  "},
    {"a GRIB file", " grib grib2 grb grb2 "},
    {"a NetCDF-3 file", "", "CDF\x01"},
    {"a NetCDF-3 file", "", "CDF\x02"},
    {"a MATLAB file", " mat ", "MATLAB 5.0 MAT-file"},
    {"an ORC file", " orc "},
    {"an Avro file", " avro ", "Obj\x01"},
    {"a TFRecord file", " tfrecord tfrecords tfrec "},
    {"an ArrayRecord file", " array_record arrayrecord "},
    {"a Lance file", " lance "},
    {"a Vortex file", " vortex "},
    {"a Mosaic Streaming shard", " mds "},
    {"an FFCV file", " beton "},
    {"an LMDB database", " mdb lmdb "},
    {"an SQLite database", " sqlite sqlite3 ", "SQLite format 3\0"sv},
    {"a DuckDB database", " duckdb "},
    {"a Python pickle", " pkl pickle "},
    {"a PyTorch file", " pt pth "},
    {"a safetensors file", " safetensors "},
    {"a PDF file", " pdf ", "%PDF-1."},
    {"an XML file", " xml ", "<?xml "},
    {"an HTML page", " html htm "},
    {"a YAML file", " yaml yml "},
    {"audio or video", " wav flac mp3 ogg opus m4a mp4 mkv webm avi mov "},
}};

// `has` tells whether the folder has an entry of some name.
std::string logged_table_problem(const std::string& folder,
                                 const std::function<bool(const char*)>& has) {
  const auto is_snapshot = [](const io::Entry& entry) {
    return entry.name.ends_with(".metadata.json") || entry.name == "version-hint.text";
  };
  std::string_view format;
  if (has("_delta_log")) {
    format = "a Delta";
  } else if (has(".hoodie")) {
    format = "a Hudi";
  } else if (has("metadata") && has("data") &&
             std::ranges::any_of(io::list(io::join(folder, "metadata")), is_snapshot)) {
    format = "an Iceberg";
  } else {
    return "";
  }
  return fmt::format(
      "{} is {} table, whose files include deleted rows. Read it with that format's own library, "
      "and pass the rows to pack_table in Python.",
      printable(folder, 1000), format);
}

bool has_entry(std::span<const io::Entry> entries, std::string_view name) {
  return std::ranges::binary_search(entries, name, {}, &io::Entry::name);
}

}  // namespace

std::string_view other_format_by_extension(std::string_view extension) {
  const std::string word = fmt::format(" {} ", extension);
  for (const OtherFormat& format : kOtherFormats) {
    if (format.extensions.find(word) != std::string_view::npos) return format.name;
  }
  return "";
}

std::string_view other_format_by_signature(std::string_view head) {
  for (const auto& [name, extensions, signature, offset] : kOtherFormats) {
    if (!signature.empty() && head.size() > offset && head.substr(offset).starts_with(signature)) {
      return name;
    }
  }
  return "";
}

std::string_view store_format(std::span<const io::Entry> entries) {
  const auto has = [&](std::string_view name) { return has_entry(entries, name); };
  if (has("zarr.json") || has(".zarray") || has(".zgroup")) return kZarrStore;
  return has("_versions") && has("data") ? "a Lance dataset" : "";
}

std::string as_unread(std::string_view format) {
  const char* remedy = "";
  if (is_one_of(format, {kZarrStore, "a NIfTI file", "a NetCDF-3 file"}))
    remedy = " as rows. It is for open_array and `pack arrays`";
  if (format == "a VTK file") remedy = " as rows. `pack cgns` takes .vtu, .pvtu and .pvd";
  return fmt::format("{}, which shardsmith does not read{}", format, remedy);
}

void refuse_logged_table(const std::string& folder, std::span<const io::Entry> entries) {
  const std::string problem =
      logged_table_problem(folder, [&](const char* name) { return has_entry(entries, name); });
  if (!problem.empty()) throw DataError(problem);
}

std::string enclosing_table_problem(const std::string& folder) {
  try {
    for (std::string at = io::canonical(folder);; at = io::parent_of(at)) {
      std::string problem = logged_table_problem(
          at, [&](const char* name) { return io::exists(io::join(at, name)); });
      if (!problem.empty() || at == io::parent_of(at)) return problem;
    }
  } catch (const StorageError&) {
    // A user may be allowed to see a folder, and not those above it.
    return "";
  }
}

}  // namespace shardsmith
