#include "plain_entry.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>
#include <new>
#include <span>
#include <utility>

#include "gil.hpp"
#include "plain_call.hpp"

namespace warpwright::python {
namespace {

namespace nb = nanobind;

struct known_form {
  std::vector<parameter> understood;
  plain_form run;
};

std::map<std::string, known_form>& the_forms() {
  static auto& forms = *new std::map<std::string, known_form>;
  return forms;
}

/// A call's arguments in CPython's vectorcall convention.
struct vector_call {
  PyObject* const* values;
  Py_ssize_t positional;
  PyObject* keywords;
};

/// One public function. It is never freed, and neither are the Python objects that it names.
class entry {
 public:
  explicit entry(nb::handle operation)
      : general_(nb::getattr(operation, "general").release()),
        positional_(nb::len(nb::getattr(operation, "positional"))) {
    defaults_.operation = operation.inc_ref();
    defaults_.values.fill(Py_None);
    const auto found = the_forms().find(nb::cast<std::string>(operation.attr("name")));
    if (found == the_forms().end()) return;
    form_ = &found->second;
    const nb::dict defaults = operation.attr("defaults");
    for (const nb::handle name : operation.attr("signature").attr("parameters"))
      add_slot(name, PyDict_GetItem(defaults.ptr(), name.ptr()));
  }

  nb::handle general() const { return general_; }

  /// The result of the plain form, or None. Unless the call `is_watched`, it is made below whatever
  /// would trace or differentiate it.
  nb::object attempt(const vector_call& call, bool is_watched) {
    if (form_ == nullptr) return nb::none();
    bound_call bound{.arguments = defaults_};
    if (!bind(call, bound)) return nb::none();
    return try_plain(bound.given[0], [&](const plain_library& library) -> nb::object {
      bound.arguments.library = &library;
      if (!is_watched || !library.framework) return form_->run(bound.arguments);
      if (any_true(library.framework->probes)) return nb::none();
      return needs_gradient(bound) ? differentiated(bound) : form_->run(bound.arguments);
    });
  }

 private:
  static constexpr std::size_t most_slots = 24;

  struct slot {
    PyObject* name;
    /// Null for a required parameter.
    PyObject* preset;
    std::optional<parameter> understood;
  };

  struct bound_call {
    plain_arguments arguments;
    /// For each slot, the caller's value unless it is the default.
    std::array<PyObject*, most_slots> given{};
  };

  void add_slot(nb::handle name, nb::handle preset) {
    if (slots_.size() == most_slots) throw nb::value_error("a function has too many parameters");
    slot added{name.inc_ref().ptr(), preset.inc_ref().ptr(), std::nullopt};
    const auto text = nb::cast<std::string>(name);
    for (const parameter each : form_->understood) {
      if (parameter_names[static_cast<std::size_t>(each)] != text) continue;
      added.understood = each;
      if (preset) defaults_.values[static_cast<std::size_t>(each)] = preset.ptr();
    }
    if (!preset) required_ |= 1U << slots_.size();
    slots_.push_back(added);
  }

  /// The number of slots, if none has that name. Most names are interned.
  std::size_t slot_named(PyObject* name) const {
    auto found = std::ranges::find(slots_, name, &slot::name);
    if (found == slots_.end())
      found = std::ranges::find_if(
          slots_, [name](const slot& each) { return PyUnicode_Compare(each.name, name) == 0; });
    return found - slots_.begin();
  }

  /// False if the call is ill-formed, or has an argument that the plain form does not understand.
  /// None is understood only where it is the default.
  bool bind(const vector_call& call, bound_call& bound) const {
    if (std::cmp_greater(call.positional, positional_)) return false;
    const Py_ssize_t keywords = call.keywords != nullptr ? PyTuple_Size(call.keywords) : 0;
    unsigned seen = 0;
    for (Py_ssize_t i = 0; i < call.positional + keywords; ++i) {
      const std::size_t place =
          i < call.positional ? i : slot_named(PyTuple_GetItem(call.keywords, i - call.positional));
      if (place == slots_.size() || (seen & (1U << place)) != 0) return false;
      seen |= 1U << place;
      const slot& filled = slots_[place];
      PyObject* const value = call.values[i];
      if (value == filled.preset) continue;
      if (!filled.understood || value == Py_None) return false;
      bound.given[place] = value;
      bound.arguments.values[static_cast<std::size_t>(*filled.understood)] = value;
    }
    return (seen & required_) == required_;
  }

  bool needs_gradient(const bound_call& bound) const {
    static PyObject* const name = PyUnicode_InternFromString("requires_grad");
    const plain_library& library = *bound.arguments.library;
    const auto requires_grad = [&](PyObject* value) {
      return value != nullptr && plain_library::of(value) == &library &&
             checked([&] { return PyObject_GetAttr(value, name); }).is(Py_True);
    };
    return std::ranges::any_of(std::span(bound.given).first(slots_.size()), requires_grad) &&
           call_python(library.framework->is_grad_enabled).is(Py_True);
  }

  /// Runs the plain form, and then has autograd tie the results to the inputs.
  nb::object differentiated(const bound_call& bound) {
    const plain_arguments& arguments = bound.arguments;
    if (arguments.writes()) return nb::none();
    if (!tie_) {
      const nb::object pair =
          call_python(arguments.library->framework->tie_for, arguments.operation);
      rule_ = nb::object(pair[1]).release();
      tie_ = nb::object(pair[0]).release();
    }
    nb::object result = form_->run(arguments);
    if (result.is_none() || rule_.is_none()) return result;

    // The arguments of `tie_` are a description of the call, its results, and its tensors.
    std::array<PyObject*, 2 + most_slots> passed{};
    std::size_t count = 2;
    const nb::list names;
    const nb::dict rest;
    for (std::size_t place = 0; place < slots_.size(); ++place) {
      PyObject* const value = bound.given[place];
      if (value == nullptr) continue;
      const bool is_tensor = plain_library::of(value) != nullptr;
      if (is_tensor) passed[count++] = value;
      if ((is_tensor ? PyList_Append(names.ptr(), slots_[place].name)
                     : PyDict_SetItem(rest.ptr(), slots_[place].name, value)) != 0)
        throw nb::python_error();
    }
    const nb::tuple call = nb::make_tuple(rule_, names, rest);
    if (!nb::isinstance<nb::tuple>(result)) result = nb::make_tuple(result);
    passed[0] = call.ptr();
    passed[1] = result.ptr();
    return checked([&] { return PyObject_Vectorcall(tie_.ptr(), passed.data(), count, nullptr); });
  }

  nb::handle general_;
  std::size_t positional_;
  const known_form* form_ = nullptr;
  std::vector<slot> slots_;
  /// A bit for each slot.
  unsigned required_ = 0;
  plain_arguments defaults_;
  /// What `tie_for` gives, or null until that is first needed.
  nb::handle tie_;
  nb::handle rule_;
};

entry& entry_in(PyObject* capsule) {
  return *static_cast<entry*>(PyCapsule_GetPointer(capsule, nullptr));
}

// These are CPython's own kind of function, since nanobind would first pack the arguments into a
// tuple and a dict.

template <bool IsWatched>
PyObject* attempt(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                  PyObject* keywords) {
  try {
    return entry_in(self).attempt({values, positional, keywords}, IsWatched).release().ptr();
  } catch (nb::python_error& raised) {
    raised.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& cause) {
    PyErr_SetString(PyExc_RuntimeError, cause.what());
  }
  return nullptr;
}

PyObject* plain_or_general(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                           PyObject* keywords) {
  PyObject* const result = attempt<false>(self, values, positional, keywords);
  if (result != Py_None) return result;
  Py_DECREF(result);
  return PyObject_Vectorcall(entry_in(self).general().ptr(), values, positional, keywords);
}

template <auto Function>
nb::object function_of(const char* name, nb::handle capsule) {
  // A cast by way of this type is how CPython's own modules silence the compiler.
  const auto any = reinterpret_cast<void (*)()>(Function);
  static PyMethodDef method{name, reinterpret_cast<PyCFunction>(any), METH_FASTCALL | METH_KEYWORDS,
                            nullptr};
  return checked([&] { return PyCFunction_NewEx(&method, capsule.ptr(), nullptr); });
}

}  // namespace

void add_plain_form(const std::string& function, std::vector<parameter> understood,
                    plain_form form) {
  the_forms().try_emplace(function, known_form{std::move(understood), std::move(form)});
}

void bind_plain_entries(nb::module_& module) {
  module.def("entries_of", [](nb::handle operation) {
    auto* const made = new entry(operation);
    const nb::object capsule = checked([&] { return PyCapsule_New(made, nullptr, nullptr); });
    return nb::make_tuple(function_of<attempt<true>>("attempt", capsule),
                          function_of<plain_or_general>("function", capsule));
  });
}

}  // namespace warpwright::python
