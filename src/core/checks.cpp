#include <warpwright/detail/core/checks.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"

namespace warpwright {

std::string_view name(strategy how) {
  return detail::name_from(
      "strategy", how,
      {"automatic", "two_pass_tree", "two_pass_shuffle", "two_pass_unrolled", "single_pass",
       "cooperative", "tensor_core", "tensor_core_two_pass", "tensor_core_cooperative"});
}

namespace detail {
namespace {

struct address_range {
  std::uintptr_t begin;
  std::uintptr_t end;

  bool meets(const address_range& other) const {
    return begin != end && other.begin != other.end && begin < other.end && other.begin < end;
  }
};

address_range addresses_of(const operand& array) {
  const auto origin = reinterpret_cast<std::uintptr_t>(array.data);
  if (array.layout.size() == 0) return {origin, origin};
  const offset_range offsets = offsets_of(array.layout);
  return {origin + (offsets.lowest * array.item_bytes),
          origin + ((offsets.highest + 1) * array.item_bytes)};
}

std::string_view name(device_kind kind) { return kind == device_kind::cpu ? "CPU" : "GPU"; }

}  // namespace

void check_operand(const context& ctx, std::string_view operation, std::string_view argument,
                   const operand& array) {
  const auto fail = [&](const auto&... cause) {
    throw argument_error(operation, text(argument, cause...));
  };
  if (array.device != ctx.kind()) {
    fail(" is a ", name(array.device), " array, and the context runs on the ", name(ctx.kind()));
  }
  if (array.layout.size() == 0) return;
  if (array.data == nullptr) fail(" is a null pointer");
  if (reinterpret_cast<std::uintptr_t>(array.data) % array.item_alignment != 0) {
    fail(" is not aligned to ", array.item_alignment, " bytes, as its items need");
  }
  if (!ctx.state().backend->reaches(array.data)) {
    fail(" does not point to memory of GPU ", ctx.device());
  }
  if (const auto& scratch = ctx.state().callers_scratch) {
    const auto begin = reinterpret_cast<std::uintptr_t>(scratch->data);
    if (addresses_of(array).meets({begin, begin + scratch->bytes})) fail(" overlaps the scratch");
  }
}

bool spans_meet(const operand& a, const operand& b) {
  return addresses_of(a).meets(addresses_of(b));
}

void check_apart(std::string_view operation, const operand& input, const operand& output,
                 std::string_view input_name) {
  if (spans_meet(input, output)) {
    throw argument_error(operation, text("output overlaps ", input_name));
  }
}

void check_output_size(std::string_view operation, const operand& output, std::int64_t count) {
  if (output.layout.size() != count) {
    throw argument_error(operation,
                         text("output has ", output.layout.size(), " items; it must have ", count));
  }
}

void check_options(std::string_view operation, const reduce_options& options) {
  static_cast<void>(warpwright::name(options.strategy));  // Throws for a value that names none.
  if (options.blocks < 0 || options.blocks > reduce_options::max_blocks) {
    throw argument_error(operation, text("blocks is ", options.blocks, "; it must be 0 to ",
                                         reduce_options::max_blocks));
  }
  if (options.threads < 0 || options.threads > 1024 || options.threads % 32 != 0) {
    throw argument_error(operation, text("threads is ", options.threads,
                                         "; it must be a multiple of 32, up to 1024"));
  }
  if (options.ddof < 0) {
    throw argument_error(operation, text("ddof is ", options.ddof, "; it must not be negative"));
  }
}

void check_on_cpu(const context& ctx, std::string_view operation, std::string_view header) {
  if (ctx.kind() == device_kind::cpu) return;
  throw argument_error(operation, text("a reducer runs on a GPU only from a file that nvcc "
                                       "compiles and that includes <warpwright/cuda/",
                                       header, ">"));
}

}  // namespace detail
}  // namespace warpwright
