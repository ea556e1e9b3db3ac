// fastsvm._svmlight; src/fastsvm/_svmlight.pyi describes it.
#include <memory>

#include "bindings/convert.hpp"
#include "io/svmlight_reader.hpp"
#include "io/svmlight_writer.hpp"

namespace fastsvm {
namespace {

// The first `count` elements as an array that owns the buffer.
template <class T>
py::array_t<T> hand_over(Buffer<T>& buffer, Index count) {
  auto owned = std::make_unique<Buffer<T>>(std::move(buffer));
  const py::capsule owner(owned.get(), [](void* p) { delete static_cast<Buffer<T>*>(p); });
  return py::array_t<T>(static_cast<py::ssize_t>(count), owned.release()->data(), owner);
}

template <class V>
py::tuple read_as(const py::iterable& blocks, const io::Dialect& dialect, bool keep_queries,
                  Index expected_bytes, py::handle control) {
  io::SvmlightReader<V> reader(dialect, keep_queries, expected_bytes);
  for (const py::handle block : blocks) {
    const py::buffer_info bytes = py::reinterpret_borrow<py::buffer>(block).request();
    require(bytes.ndim == 1 && bytes.strides[0] == 1, "a block must be contiguous bytes");
    const std::string_view text(static_cast<const char*>(bytes.ptr), bytes.size);
    try {
      run_released(control, [&](Team& team, Monitor&) { reader.append(text, team); });
    } catch (const std::invalid_argument& fault) {
      PyErr_SetObject(
          PyExc_SyntaxError,
          py::make_tuple(fault.what(), py::make_tuple(py::none(), reader.lines + 1, 0, py::none()))
              .ptr());
      throw py::error_already_set();
    }
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
  const io::Counts size = reader.size;
  return py::make_tuple(
      hand_over(reader.values, size.entries), hand_over(reader.columns, size.entries),
      hand_over(reader.offsets, size.rows + 1), reader.width, hand_over(reader.labels, size.labels),
      hand_over(reader.label_counts, dialect.multilabel ? size.rows : 0),
      hand_over(reader.queries, keep_queries ? size.rows : 0), reader.rows_with_query);
}

py::tuple parse(const py::iterable& blocks, py::handle control, Index first_index, Index last_index,
                Index labels, bool multilabel, bool single, bool keep_queries,
                Index expected_bytes) {
  const io::Dialect dialect{first_index, last_index, labels, multilabel};
  return single ? read_as<float>(blocks, dialect, keep_queries, expected_bytes, control)
                : read_as<double>(blocks, dialect, keep_queries, expected_bytes, control);
}

py::list format_lines(const Array<double>& labels, const Array<Index>& queries, py::handle samples,
                      Index first_index, int digits, py::handle control) {
  const Matrix x = as_matrix(samples);
  require(labels.ndim() == 2 && labels.shape(0) == x.rows && labels.shape(1) > 0,
          "each row needs its labels");
  require(queries.size() == 0 || queries.size() == x.rows, "each row needs its query");
  require(0 <= digits && digits <= 17, "digits must be between 0 and 17");
  const DenseView<double> leading{labels.data(), x.rows, labels.shape(1), labels.shape(1), 1};
  const Indices query_view = as_span(queries);
  const auto parts = run_released(control, [&](Team& team, Monitor&) {
    return io::format_lines(leading, query_view, x, {first_index, digits}, team);
  });
  py::list result;
  for (const std::string& part : parts) result.append(py::bytes(part));
  return result;
}

}  // namespace
}  // namespace fastsvm

PYBIND11_MODULE(_svmlight, module) {
  using namespace pybind11::literals;
  module.attr("LARGEST_INDEX") = fastsvm::io::kLargestIndex;
  module.def("parse", &fastsvm::parse, "blocks"_a, "control"_a, pybind11::kw_only(),
             "first_index"_a, "last_index"_a, "labels"_a, "multilabel"_a, "single"_a,
             "keep_queries"_a, "expected_bytes"_a);
  module.def("format_lines", &fastsvm::format_lines);
}
