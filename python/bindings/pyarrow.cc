#include "pyarrow.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>

#include <map>
#include <unordered_map>

#include "bindings.h"

namespace shardsmith::python {
namespace {

using MetadataPtr = std::shared_ptr<const arrow::KeyValueMetadata>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;

struct Pyarrow {
  nb::object module = nb::module_::import_("pyarrow");
  // Unlike the functions that take capsules, these can be given a schema that is already imported.
  nb::object array_from_c = module.attr("Array").attr("_import_from_c");
  nb::object batch_from_c = module.attr("RecordBatch").attr("_import_from_c");
  nb::object from_batches = module.attr("Table").attr("from_batches");

  /// Those that crossed lately, since a schema costs several times as much as a small batch.
  std::map<std::pair<arrow::FieldVector, MetadataPtr>, nb::object> schemas;
};

// It outlives the interpreter. Another thread may run while pyarrow is imported, so it is not
// initialized under the lock of a static.
Pyarrow& pyarrow() {
  static Pyarrow* known = nullptr;
  if (known == nullptr) known = new Pyarrow;
  return *known;
}

// Schemas cross as IPC messages, since the C interface would end a column's name at a NUL.
nb::object schema_of(const arrow::FieldVector& fields, const MetadataPtr& metadata = nullptr) {
  constexpr size_t kMostSchemas = 256;
  Pyarrow& pa = pyarrow();
  std::pair key(fields, metadata);
  if (const auto found = pa.schemas.find(key); found != pa.schemas.end()) return found->second;
  const auto message = unwrapped(arrow::ipc::SerializeSchema(arrow::Schema(fields, metadata)));
  nb::object object = pa.module.attr("ipc").attr("read_schema")(
      pa.module.attr("py_buffer")(nb::bytes(message->data(), message->size())));
  // Destroying an extension type runs Python code, during which the map must be whole.
  if (pa.schemas.size() == kMostSchemas) std::exchange(pa.schemas, {});
  pa.schemas.emplace(std::move(key), object);
  return object;
}

SchemaPtr schema_from(nb::handle schema) {
  const nb::bytes message(schema.attr("serialize")().attr("to_pybytes")());
  arrow::io::BufferReader reader(arrow::Buffer::FromString({message.c_str(), message.size()}));
  arrow::ipc::DictionaryMemo dictionaries;
  return unwrapped(arrow::ipc::ReadSchema(&reader, &dictionaries));
}

nb::object type_of(const FieldPtr& field) { return schema_of({field})[0].attr("type"); }

// Releases the array, unless a library has taken it over.
struct CArray : ArrowArray {
  CArray() : ArrowArray() {}
  CArray(const CArray&) = delete;
  CArray& operator=(const CArray&) = delete;
  ~CArray() { ArrowArrayRelease(this); }

  uintptr_t address() { return reinterpret_cast<uintptr_t>(static_cast<ArrowArray*>(this)); }
};

void check(const arrow::Status& status) {
  if (!status.ok()) throw nb::type_error(status.message().c_str());
}

nb::object array_of(const arrow::Array& array, nb::handle type) {
  CArray exported;
  check(arrow::ExportArray(array, &exported));
  return pyarrow().array_from_c(exported.address(), type);
}

template <typename Struct>
Struct* contents(nb::handle capsule, const char* name) {
  void* const pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<Struct*>(pointer);
}

// Two arrays of one type have the same values if this gives the same for them.
void append_identity(const ArrowArray& array, std::string& identity) {
  const std::array sizes = {array.length, array.offset, array.n_buffers};
  identity.append(reinterpret_cast<const char*>(sizes.data()), sizeof sizes);
  identity.append(reinterpret_cast<const char*>(array.buffers), array.n_buffers * sizeof(void*));
  for (const ArrowArray* child : std::span(array.children, array.n_children)) {
    append_identity(*child, identity);
  }
  if (array.dictionary != nullptr) append_identity(*array.dictionary, identity);
}

// A chunk that is listed many times, as when a table is repeated, stays one object.
std::shared_ptr<arrow::ChunkedArray> column_from(nb::handle column, const TypePtr& type) {
  const nb::object capsule = column.attr("__arrow_c_stream__")();
  auto* const stream = contents<ArrowArrayStream>(capsule, "arrow_array_stream");
  arrow::ArrayVector chunks;
  chunks.reserve(nb::cast<size_t>(column.attr("num_chunks")));
  std::unordered_map<std::string, ArrayPtr> known;
  std::string identity;
  while (true) {
    CArray chunk;
    if (stream->get_next(stream, &chunk) != 0) throw nb::type_error(stream->get_last_error(stream));
    if (ArrowArrayIsReleased(&chunk) != 0) break;
    identity.clear();
    append_identity(chunk, identity);
    ArrayPtr& array = known[identity];
    if (!array) array = unwrapped(arrow::ImportArray(&chunk, type));
    chunks.push_back(array);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return std::make_shared<arrow::ChunkedArray>(std::move(chunks), type);
}

}  // namespace

nb::object to_pyarrow(const TypePtr& type) { return type_of(arrow::field("", type)); }

nb::object to_pyarrow(const SchemaPtr& schema) {
  return schema_of(schema->fields(), schema->metadata());
}

nb::object to_pyarrow(const FieldPtr& field, const arrow::Array& array) {
  return array_of(array, type_of(field));
}

nb::object to_pyarrow(const arrow::Array& array) {
  return array_of(array, to_pyarrow(array.type()));
}

nb::object to_pyarrow(const arrow::RecordBatch& batch) {
  const nb::object schema = to_pyarrow(batch.schema());
  CArray exported;
  check(arrow::ExportRecordBatch(batch, &exported));
  return pyarrow().batch_from_c(exported.address(), schema);
}

nb::object to_pyarrow(const arrow::Table& table) {
  arrow::ArrayVector whole;
  for (const auto& column : table.columns()) {
    if (column->num_chunks() == 1) whole.push_back(column->chunk(0));
  }
  Pyarrow& pa = pyarrow();
  if (std::ssize(whole) == table.num_columns()) {
    const auto batch = arrow::RecordBatch::Make(table.schema(), table.num_rows(), std::move(whole));
    return pa.from_batches(nb::make_tuple(to_pyarrow(*batch)));
  }
  const nb::object schema = to_pyarrow(table.schema());
  nb::list columns;
  for (int i = 0; i < table.num_columns(); ++i) {
    const nb::object type = schema[i].attr("type");
    nb::list chunks;
    for (const ArrayPtr& chunk : table.column(i)->chunks()) chunks.append(array_of(*chunk, type));
    columns.append(pa.module.attr("chunked_array")(chunks, type));
  }
  return pa.module.attr("Table").attr("from_arrays")(columns, nb::arg("schema") = schema);
}

bool names_extension(const arrow::Field& field) {
  return field.HasMetadata() && field.metadata()->Contains("ARROW:extension:name");
}

bool is_python_extension(const FieldPtr& field) {
  return names_extension(*field) &&
         nb::isinstance(type_of(field), pyarrow().module.attr("BaseExtensionType"));
}

FieldPtr field_from(nb::handle field) {
  const nb::object capsule = field.attr("__arrow_c_schema__")();
  return unwrapped(arrow::ImportField(contents<ArrowSchema>(capsule, "arrow_schema")));
}

ArrayPtr array_from(nb::handle array) {
  const nb::object capsules = array.attr("__arrow_c_array__")();
  return unwrapped(arrow::ImportArray(contents<ArrowArray>(capsules[1], "arrow_array"),
                                      contents<ArrowSchema>(capsules[0], "arrow_schema")));
}

std::shared_ptr<arrow::RecordBatch> batch_from(nb::handle batch) {
  const nb::object capsules = batch.attr("__arrow_c_array__")();
  return unwrapped(arrow::ImportRecordBatch(contents<ArrowArray>(capsules[1], "arrow_array"),
                                            schema_from(batch.attr("schema"))));
}

std::shared_ptr<arrow::Table> table_from(nb::handle table) {
  const SchemaPtr schema = schema_from(table.attr("schema"));
  arrow::ChunkedArrayVector columns;
  for (int i = 0; const FieldPtr& field : schema->fields()) {
    columns.push_back(column_from(table.attr("column")(i++), field->type()));
  }
  return arrow::Table::Make(schema, std::move(columns), nb::cast<int64_t>(table.attr("num_rows")));
}

std::shared_ptr<arrow::Buffer> buffer_from(nb::handle buffer) {
  const nb::object& pa = pyarrow().module;
  const nb::object bytes = pa.attr("Array").attr("from_buffers")(
      pa.attr("uint8")(), nb::len(buffer), nb::make_tuple(nb::none(), buffer));
  return array_from(bytes)->data()->buffers[1];
}

}  // namespace shardsmith::python
