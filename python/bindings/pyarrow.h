// The engine has its own Arrow, which shares nothing with pyarrow's, of whatever version that is.
// Everything passes between them here, with the GIL held. Arrays go by the Arrow C data and stream
// interfaces, so no value is copied, and they arrive read-only.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <memory>

namespace shardsmith::python {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using FieldPtr = std::shared_ptr<arrow::Field>;
using TypePtr = std::shared_ptr<arrow::DataType>;

nanobind::object to_pyarrow(const TypePtr& type);
nanobind::object to_pyarrow(const std::shared_ptr<arrow::Schema>& schema);
nanobind::object to_pyarrow(const arrow::RecordBatch& batch);
nanobind::object to_pyarrow(const arrow::Table& table);
/// An extension type that was registered in Python is only metadata to the engine, which is on the
/// `field` that holds the array.
nanobind::object to_pyarrow(const FieldPtr& field, const arrow::Array& array);
nanobind::object to_pyarrow(const arrow::Array& array);

/// Whether the field's metadata names an extension type, and whether pyarrow also knows that type.
bool names_extension(const arrow::Field& field);
bool is_python_extension(const FieldPtr& field);

/// Of a pyarrow field or type.
FieldPtr field_from(nanobind::handle field);
ArrayPtr array_from(nanobind::handle array);
std::shared_ptr<arrow::RecordBatch> batch_from(nanobind::handle batch);
std::shared_ptr<arrow::Table> table_from(nanobind::handle table);
std::shared_ptr<arrow::Buffer> buffer_from(nanobind::handle buffer);

}  // namespace shardsmith::python
