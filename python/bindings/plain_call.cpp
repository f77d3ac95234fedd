#include "plain_call.hpp"

#include <tuple>
#include <utility>

#include "settings.hpp"

namespace warpwright::python {

context plain_context(std::int64_t items) {
  // So few items would not be given threads, so the call need not ask for their limit.
  constexpr std::int64_t few_items = 4096;
  static const auto* const one_thread = new context(context::cpu({.threads = 1}));
  return items <= few_items ? *one_thread : cpu_context_of_caller();
}

context plain_place::context_for(std::int64_t work) const {
  if (gpu < 0) return plain_context(work);
  // Making a GPU's context takes several calls of CUDA, so each thread keeps its latest.
  using purpose = std::tuple<const plain_library*, int, cuda_stream, unsigned>;
  thread_local std::optional<std::pair<purpose, context>> latest;
  cuda_stream stream = library.current_stream(gpu);
  const purpose wanted{&library, gpu, stream, tuning_version()};
  if (!latest || latest->first != wanted)
    latest.emplace(wanted, cuda_context(gpu, stream, library.allocator(gpu)));
  return latest->second;
}

bool plain_place::can_write(const plain_memory& memory, const plain_result& wanted) const {
  const std::optional<output_view>& view = memory.view();
  return view && memory.gpu() == gpu && !memory.is_read_only() && view->type == wanted.type &&
         have_one_shape(view->layout, wanted.shape);
}

void plain_place::finish(const context& ctx, const plain_terms& terms) const {
  if (gpu >= 0 && terms.checked && !ctx.capturing())
    call_python(terms.checked.attr("wait"), nanobind::cast(ctx, nanobind::rv_policy::copy));
}

plain_terms on_any_device(const plain_arguments& call, bool has_indices) {
  const bool checks = has_indices && call.flag(parameter::check);
  return {.takes_gpus = true,
          .out = call[parameter::out],
          .checked = checks ? call.operation : nanobind::handle()};
}

bool have_one_shape(const layout& a, const layout& b) {
  bool alike = a.rank() == b.rank();
  for (int axis = 0; alike && axis < a.rank(); ++axis) alike = a.extent(axis) == b.extent(axis);
  return alike;
}

}  // namespace warpwright::python
