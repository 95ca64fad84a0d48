#include "shardsmith/tokenizer.h"

#include <arrow/array/array_binary.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"

namespace shardsmith::python {
namespace {

// The view lasts as long as the object.
std::string_view text_of(nb::handle text) {
  if (nb::isinstance<nb::bytes>(text)) {
    const auto bytes = nb::borrow<nb::bytes>(text);
    return {bytes.c_str(), bytes.size()};
  }
  if (!nb::isinstance<nb::str>(text)) {
    throw UsageError(std::string("a text is a str, not ") + nb::inst_name(text).c_str());
  }
  Py_ssize_t size = 0;
  const char* const data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data != nullptr) return {data, static_cast<size_t>(size)};
  if (PyErr_ExceptionMatches(PyExc_UnicodeEncodeError) == 0) throw nb::python_error();
  PyErr_Clear();
  throw DataError("a text has a lone surrogate");
}

std::vector<uint32_t> encode(const Tokenizer& tokenizer, nb::handle text, bool bos, bool eos) {
  const std::string_view view = text_of(text);
  return without_gil([&] { return tokenizer.encode(view, {bos, eos}); });
}

// `texts` is a tuple, or an Arrow array of large strings without nulls.
nb::object encode_batch(const Tokenizer& tokenizer, nb::handle texts, bool bos, bool eos) {
  std::vector<std::string_view> views;
  if (nb::isinstance<nb::tuple>(texts)) {
    for (const nb::handle text : texts) views.push_back(text_of(text));
  } else {
    const arrow::LargeStringArray array(array_from(texts)->data());
    for (int64_t i = 0; i < array.length(); ++i) views.push_back(array.GetView(i));
  }
  const auto ids = without_gil([&] { return tokenizer.encode_batch(views, {bos, eos}); });
  return to_pyarrow(*ids);
}

std::string decode(const Tokenizer& tokenizer, const nb::bytes& int64s, std::optional<bool> skip) {
  std::vector<int64_t> ids(int64s.size() / sizeof(int64_t));
  std::copy_n(int64s.c_str(), ids.size() * sizeof(int64_t), reinterpret_cast<char*>(ids.data()));
  return without_gil([&] { return tokenizer.decode(ids, {skip}); });
}

// The caller keeps `function` alive.
Tokenizer tokenizer_of_function(nb::handle function, const TokenizerInfo& info) {
  const auto call = [function](std::string_view text) {
    const AcquireGil lock;
    return nb::cast<std::vector<uint32_t>>(function(text));
  };
  return Tokenizer::from_function(call, info);
}

}  // namespace

void bind_tokenizer(nb::module_& module) {
  using Text = std::optional<std::string>;
  nb::class_<TokenizerOptions>(module, "TokenizerOptions")
      .def(nb::init<Text, Text, Text, bool>(), nb::arg().none(), nb::arg().none(), nb::arg().none(),
           nb::arg());

  nb::class_<TokenizerInfo>(module, "TokenizerInfo")
      .def(nb::init<>())
      .def_rw("kind", &TokenizerInfo::kind)
      .def_rw("hash", &TokenizerInfo::hash)
      .def_rw("signature", &TokenizerInfo::signature)
      .def_rw("vocab_size", &TokenizerInfo::vocab_size)
      .def_rw("bos_id", &TokenizerInfo::bos_id)
      .def_rw("eos_id", &TokenizerInfo::eos_id)
      .def_rw("pad_id", &TokenizerInfo::pad_id)
      .def_rw("unk_id", &TokenizerInfo::unk_id)
      .def_rw("parse_special", &TokenizerInfo::parse_special);

  nb::class_<Tokenizer>(module, "Tokenizer")
      .def_static("from_file",
                  [](const nb::bytes& path, const TokenizerOptions& options) {
                    return Tokenizer(path_of(path), options);
                  })
      .def_static("from_bytes",
                  [](const nb::bytes& contents, const TokenizerOptions& options) {
                    return Tokenizer::from_bytes(text_of(contents), options);
                  })
      .def_static("from_function", tokenizer_of_function)
      .def("info", [](const Tokenizer& tokenizer) { return tokenizer.info(); })
      .def("encode", encode, nb::arg().none(), nb::arg(), nb::arg())
      .def("encode_batch", encode_batch)
      .def("decode", decode, nb::arg(), nb::arg().none());
}

}  // namespace shardsmith::python
