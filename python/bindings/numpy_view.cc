#include <arrow/buffer.h>

#include <unordered_map>

#include "bindings.h"
#include "numpy_api.h"

namespace shardsmith::python {
namespace {

// A new reference. The GIL guards the cache, whose entries live for ever.
PyArray_Descr* descriptor_of(const std::string& dtype) {
  static std::unordered_map<std::string, PyArray_Descr*> known;
  PyArray_Descr* descr = nullptr;
  if (const auto found = known.find(dtype); found != known.end()) {
    descr = found->second;
  } else {
    if (PyArray_DescrConverter(nb::str(dtype.c_str()).ptr(), &descr) == 0) {
      PyErr_Clear();
      const nb::object fields = nb::module_::import_("ast").attr("literal_eval")(dtype.c_str());
      if (PyArray_DescrConverter(fields.ptr(), &descr) == 0) throw nb::python_error();
    }
    if (PyDataType_REFCHK(descr)) {
      Py_DECREF(descr);
      throw DataError("a value claims to hold Python objects");
    }
    const int type = descr->type_num;
    if (!PyTypeNum_ISNUMBER(type) && !PyTypeNum_ISDATETIME(type) && dtype != "|S1") return descr;
    known.emplace(dtype, descr);
  }
  Py_INCREF(reinterpret_cast<PyObject*>(descr));
  return descr;
}

}  // namespace

nb::object array_view(const std::string& dtype, const Shape& shape,
                      const std::shared_ptr<arrow::Buffer>& bytes, View view) {
  need_numpy();
  static int64_t nothing = 0;
  void* data =
      bytes->size() > 0 ? static_cast<void*>(const_cast<uint8_t*>(bytes->data())) : &nothing;
  int flags = view == View::kFortran ? NPY_ARRAY_F_CONTIGUOUS : 0;
  if (view == View::kWritable) flags = NPY_ARRAY_WRITEABLE;
  nb::object array =
      own(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(dtype), static_cast<int>(shape.size()),
                               shape.data(), nullptr, data, flags, nullptr));
  using Held = std::shared_ptr<arrow::Buffer>;
  nb::capsule owner(new Held(bytes), [](void* held) noexcept { delete static_cast<Held*>(held); });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) <
      0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace shardsmith::python
