#include "plain_call.hpp"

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
  return cuda_context(gpu, library.current_stream(gpu), [this](std::size_t bytes) {
    const with_gil locked;
    nanobind::object memory = make({static_cast<std::int64_t>(bytes), dtype::u8});
    void* const address = plain_memory(library, memory, /*is_new=*/true).view().value().data;
    return held_by(std::move(memory), address);
  });
}

}  // namespace warpwright::python
