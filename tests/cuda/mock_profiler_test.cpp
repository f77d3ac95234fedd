// NVTX ranges, as a profiler sees them. NVTX calls the function that a program names in
// `InitializeInjectionNvtx2_fnptr`, which then installs its handlers.

#define NVTX_NO_IMPL  // The library's copy is the one under test.
#include <nvtx3/nvToolsExt.h>

#include <string>
#include <vector>

#include "tests/support/device_test.hpp"

namespace {

std::vector<std::string> events;

int push(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* range) {
  events.emplace_back(range->message.ascii);
  return 0;
}

int pop(nvtxDomainHandle_t /*domain*/) {
  events.emplace_back("end");
  return 0;
}

int install_handlers(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable handlers = nullptr;
  unsigned size = 0;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &handlers, &size);
  *handlers[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *handlers[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage)
NvtxInitializeInjectionNvtxFunc_t InitializeInjectionNvtx2_fnptr = install_handlers;

namespace warpwright::testing {

TEST(profiler, sees_a_range_round_each_operation_even_if_it_fails) {
  const context ctx = context::cpu();
  float items[4] = {};
  float results[4] = {};
  const array_view input{items, dtype::f32, {2, 2}, device_kind::cpu};
  const auto output = [&](const layout& shape) {
    return output_view{results, dtype::f32, shape, device_kind::cpu};
  };
  events.clear();
  reduce(ctx, input, output(1), op::mean);
  segmented_reduce(ctx, input, axis{1}, output(2), op::max);
  scan(ctx, input, output(4));
  sort(ctx, input, output(4));
  gemm(ctx, input, input, output({2, 2}));
  EXPECT_THROW(scan(ctx, input, output(3)), argument_error);
  EXPECT_EQ(events, (std::vector<std::string>{"mean", "end", "max", "end", "scan", "end", "sort",
                                              "end", "gemm", "end", "scan", "end"}));
}

}  // namespace warpwright::testing
