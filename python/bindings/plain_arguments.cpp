#include "plain_arguments.hpp"

#include "array.hpp"
#include "gil.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;

std::string_view text_of(nb::handle value) {
  Py_ssize_t size = 0;
  if (const char* start = PyUnicode_AsUTF8AndSize(value.ptr(), &size))
    return {start, static_cast<std::size_t>(size)};
  PyErr_Clear();
  throw not_plain();
}

}  // namespace

bool plain_arguments::flag(parameter which) const {
  const nb::handle value = (*this)[which];
  if (value.is(Py_True)) return true;
  if (value.is(Py_False) || value.is_none()) return false;
  throw not_plain();
}

std::int64_t plain_arguments::whole(parameter which) const {
  if (!is_int(which)) throw not_plain();
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow((*this)[which].ptr(), &overflow);
  if (overflow != 0) throw not_plain();
  return value;
}

double plain_arguments::real(parameter which) const {
  return is_float(which) ? PyFloat_AsDouble((*this)[which].ptr())
                         : static_cast<double>(whole(which));
}

std::string_view plain_arguments::text(parameter which) const { return text_of((*this)[which]); }

int plain_arguments::one_axis() const {
  const std::int64_t along = whole(parameter::axis);
  if (along < -layout::max_rank || along >= layout::max_rank) throw not_plain();
  return static_cast<int>(along);
}

dtype plain_arguments::result_type(dtype usual) const {
  const nb::handle given = (*this)[parameter::dtype];
  if (given.is_none()) return usual;
  for (int type = 0; type < static_cast<int>(dtype::boolean); ++type) {
    if (given.is(library->dtypes[type])) return static_cast<dtype>(type);
  }
  const nb::object name = call_python(operation.attr("known_dtype"), given);
  const std::optional<dtype> type = item_type_named(text_of(name)).number;
  if (!type) throw not_plain();
  return *type;
}

}  // namespace warpwright::python
