#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <warpwright/context.hpp>
#include <warpwright/error.hpp>

#include "gil.hpp"
#include "plain_arguments.hpp"
#include "plain_library.hpp"

namespace warpwright::python {

// A plain call is a call on ordinary arrays that is done wholly in the bindings, since Python's
// share of a small call would take several times as long as the work. It returns None for whatever
// it cannot take, so that the general path can copy it or say what is wrong.

struct plain_result {
  /// Only its extents count.
  layout shape;
  dtype type;
  /// The items that are worked on, where broadcasting or `take` makes them more than the inputs'.
  std::int64_t work = 0;
};

using plain_inputs = std::vector<array_view>;

/// The context for work on so many items.
context plain_context(std::int64_t items);

/// By default a call takes only the CPU's arrays, so it may read them, and it makes its result.
struct plain_terms {
  bool takes_gpus = false;
  /// None, or the caller's array for the result.
  nanobind::handle out = Py_None;
  /// Null, or the `Operation` of a call that waits for a GPU to learn of bad indices.
  nanobind::handle checked = {};
};

/// The terms that a call's `out` and `check` ask for.
plain_terms on_any_device(const plain_arguments& call, bool has_indices = false);

bool have_one_shape(const layout& a, const layout& b);

/// Where a call's arrays are.
struct plain_place {
  const plain_library& library;
  nanobind::handle lead;
  dtype lead_type;
  /// See `plain_memory::gpu`.
  int gpu;
  /// Of all the inputs.
  std::int64_t items;

  nanobind::object make(const plain_result& wanted) const {
    return library.make(wanted.shape, wanted.type, lead, lead_type);
  }
  /// For work on so many items.
  context context_for(std::int64_t work) const;
  /// Whether a caller's array is exactly right for the result.
  bool can_write(const plain_memory& memory, const plain_result& wanted) const;
  /// Raises if the terms ask to check the indices, and a GPU found them bad.
  void finish(const context& ctx, const plain_terms& terms) const;
};

/// Gives `attempt(library)` for the library of `lead`, or None if either fails.
template <class Attempt>
nanobind::object try_plain(nanobind::handle lead, Attempt attempt) try {
  const plain_library* library = plain_library::of(lead);
  return library != nullptr ? attempt(*library) : nanobind::none();
} catch (const not_plain&) {
  return nanobind::none();
} catch (const error&) {
  return nanobind::none();
} catch (const nanobind::builtin_exception&) {
  return nanobind::none();
}

/// Calls `finish(place, inputs)`. A source that is None has the first input in its place.
template <std::size_t Count, class Finish>
nanobind::object with_inputs(const std::array<nanobind::handle, Count>& sources, bool takes_gpus,
                             Finish finish) {
  return try_plain(sources[0], [&](const plain_library& library) -> nanobind::object {
    std::array<std::optional<plain_memory>, Count> memory;
    std::int64_t items = 0;
    plain_inputs inputs;
    inputs.reserve(Count);
    for (std::size_t i = 0; i < Count; ++i) {
      if (sources[i].is_none()) {
        inputs.push_back(inputs[0]);
      } else if (const auto& view = memory[i].emplace(library, sources[i]).view();
                 view && memory[i]->gpu() == (takes_gpus ? memory[0]->gpu() : -1)) {
        inputs.emplace_back(*view);
        items += view->layout.size();
      } else {
        return nanobind::none();
      }
    }
    return finish(plain_place{library, sources[0], inputs[0].type, memory[0]->gpu(), items},
                  inputs);
  });
}

/// Finds room for the result that `describe(inputs)` asks for, and calls
/// `run(ctx, inputs, output)` without the GIL.
template <std::size_t Count, class Describe, class Run>
nanobind::object plain_call(const std::array<nanobind::handle, Count>& sources, Describe describe,
                            Run run, const plain_terms& terms = {}) {
  const auto finish = [&](const plain_place& place,
                          const plain_inputs& inputs) -> nanobind::object {
    const std::optional<plain_result> wanted = describe(inputs);
    if (!wanted) return nanobind::none();

    const auto write = [&](const output_view& output) {
      const context ctx =
          place.context_for(std::max(place.items, wanted->work) + output.layout.size());
      {
        const without_gil unlocked;
        run(ctx, inputs, output);
      }
      place.finish(ctx, terms);
    };

    const bool is_new = terms.out.is_none();
    if (is_new && wanted->shape.rank() == 0 && place.library.has_scalars()) {
      std::uint64_t item = 0;
      write(output_view(&item, wanted->type, wanted->shape, device_kind::cpu));
      return place.library.scalar(wanted->type, &item);
    }
    nanobind::object result = is_new ? place.make(*wanted) : nanobind::borrow(terms.out);
    const plain_memory its_memory(place.library, result, is_new);
    const std::optional<output_view>& output = its_memory.view();
    if (!output || (!is_new && !place.can_write(its_memory, *wanted))) return nanobind::none();
    if (!is_new) place.library.note_write(result);
    write(*output);
    return result;
  };
  return with_inputs(sources, terms.takes_gpus, finish);
}

/// As `plain_call`, but `describe` asks for a vector of results, or for none to decline. `run` gets
/// a vector of outputs, and the results are returned as a list. There is no `out`.
template <std::size_t Count, class Describe, class Run>
nanobind::object plain_call_for_several(const std::array<nanobind::handle, Count>& sources,
                                        Describe describe, Run run, const plain_terms& terms = {}) {
  const auto finish = [&](const plain_place& place,
                          const plain_inputs& inputs) -> nanobind::object {
    const std::vector<plain_result> wanted = describe(inputs);
    if (wanted.empty()) return nanobind::none();

    nanobind::list results;
    std::vector<output_view> outputs;
    outputs.reserve(wanted.size());
    for (const plain_result& each : wanted) {
      const nanobind::object result = place.make(each);
      // Nothing else can reach a new array, so the list is enough to keep its memory in place.
      const auto output = plain_memory(place.library, result, /*is_new=*/true).view();
      if (!output) return nanobind::none();
      results.append(result);
      outputs.push_back(*output);
    }
    const context ctx = place.context_for(place.items + outputs[0].layout.size());
    {
      const without_gil unlocked;
      run(ctx, inputs, outputs);
    }
    place.finish(ctx, terms);
    return results;
  };
  return with_inputs(sources, terms.takes_gpus, finish);
}

}  // namespace warpwright::python
