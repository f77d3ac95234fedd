// Checks the golden hashes on the CPU, and on a GPU if there is one, or records them. It needs the
// library alone, so it can be built for another processor.

#include <iostream>
#include <string_view>
#include <vector>

#include <warpwright/system.hpp>

#include "cases.hpp"

namespace ww = warpwright;

int main(int argc, char** argv) {
  const std::string_view action = argc == 3 ? argv[1] : "";
  if (action != "check" && action != "record") {
    std::cerr << "usage: warpwright_golden check|record FILE\n";
    return 2;
  }
  ww::golden::hashes recorded = ww::golden::load(argv[2]);
  std::vector devices{ww::context::cpu()};
  if (!ww::gpus().empty()) devices.push_back(ww::context::cuda());

  bool same = true;
  for (const ww::context& ctx : devices) {
    const ww::golden::hashes computed = ww::golden::compute(ctx);
    const std::string changes = ww::golden::differences(computed, recorded);
    std::cout << changes << computed.size() << " cases ran on "
              << (ctx.kind() == ww::device_kind::cpu ? ww::this_build().cpu_target : "a GPU")
              << '\n';
    same &= changes.empty();
    if (action != "record") continue;
    for (const auto& [key, hash] : computed) recorded[key] = hash;
  }
  if (action == "record") ww::golden::save(argv[2], recorded);
  return same || action == "record" ? 0 : 1;
}
