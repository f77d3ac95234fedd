// Matrix multiply: squares, and the odd, skinny and deep shapes on which other libraries slow down.

#include <fmt/core.h>

#include <cmath>

#include "cli/bench/cases/gemm_case.hpp"

namespace warpwright::cli::bench {
namespace {

using reference::distribution;

constexpr gemm_size cube(std::int64_t side) { return {side, side, side}; }

constexpr std::array odd_shapes{cube(4095), cube(4100), gemm_size{4096, 50257, 768}};
constexpr std::array skinny_shapes{gemm_size{16, 4096, 4096}, gemm_size{128, 14336, 4096}};
constexpr gemm_size deep_shape{128, 128, 1 << 20};

class case_list {
 public:
  explicit case_list(workload& work) : work_(work) {}

  void add(const gemm_case& each, const std::string& group = "") {
    if (each.type != work_.chosen_type().value_or(each.type)) return;
    rows_.push_back({each.name(), [&work = work_, each] { return each.prepare(work); }, group});
  }

  /// In the default types or the chosen one, and on a GPU at each precision.
  void add_named(const gemm_size& size) {
    const dtype type = work_.chosen_type().value_or(dtype::f32);
    if (!is_float(type)) return;
    for (const precision mode : all_precisions) {
      if (mode == precision::full || (work_.on_gpu() && type == dtype::f32))
        add({type, size, mode});
    }
    if (!work_.chosen_type()) add({dtype::f16, size});
  }

  std::vector<row> take() { return std::move(rows_); }

 private:
  workload& work_;
  std::vector<row> rows_;
};

void add_halves(case_list& list, const workload& work) {
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    if (type == dtype::bf16 && !work.full() && !work.chosen_type()) continue;
    for (std::int64_t side = 2; side <= 16384; side *= 2) {
      const bool large = side >= 1024;
      for (const char* layout : {"nn", "nt", "tn", "tt"}) {
        list.add({.type = type, .size = cube(side), .layout = layout},
                 large ? "16-bit squares, 1024 to 16384" : "16-bit squares, 2 to 512");
        if (!large || !work.full()) break;
      }
      if (type == dtype::f16)
        list.add({.type = type, .size = cube(side), .peer = gemm_peer::hgemm});
    }
  }
  for (const gemm_size& size : odd_shapes) list.add({dtype::f16, size});
  for (const auto& [n, k] : {std::pair{4096, 4096}, {14336, 4096}, {2048, 6144}}) {
    for (const int m : {1, 16, 128, 2048}) {
      list.add({dtype::bf16, {m, n, k}}, "bf16 skinny and deep");
      if (work.full())
        list.add({.type = dtype::bf16, .size = {m, n, k}, .layout = "nt"},
                 "bf16 skinny, B transposed");
    }
  }
  list.add({dtype::bf16, deep_shape}, "bf16 skinny and deep");
  list.add({.type = dtype::f16, .size = cube(4096), .portable = true});
  if (!work.full()) return;
  for (const int side : {2040, 2055, 2056, 2057}) list.add({dtype::bf16, cube(side)});
}

void add_singles(case_list& list, const workload& work) {
  const std::string small = "f32 squares to 1024, skinny and deep";
  for (std::int64_t side = 2; side <= 16384; side *= 2) {
    list.add({dtype::f32, cube(side)}, side <= 1024 ? small : "");
    if (side >= 2048 && side <= 8192) list.add({dtype::f32, cube(side), precision::ieee});
    if (side >= 4096 && side <= 8192) {
      list.add({dtype::f32, cube(side), precision::f16x3});
      list.add({dtype::f32, cube(side), precision::tf32});
    }
    if (side <= 2048)
      list.add({.type = dtype::f32,
                .size = cube(side),
                .precision = precision::ieee,
                .peer = gemm_peer::our_cpu});
  }
  for (const gemm_size& size : odd_shapes) list.add({dtype::f32, size});
  for (const gemm_size& size : skinny_shapes) list.add({dtype::f32, size}, small);
  list.add({dtype::f32, deep_shape}, small);
  for (const distribution kind : {distribution::unit, distribution::spread}) {
    for (const precision mode : {precision::full, precision::f16x3})
      list.add({.type = dtype::f32, .size = cube(4096), .precision = mode, .kind = kind});
  }
  list.add({.type = dtype::f32, .size = cube(4096), .special = true});
  if (work.full()) list.add({dtype::f32, {1, 4096, 4096}});
  list.add({dtype::f64, cube(4096)});
}

/// The same kinds of shape, at sizes that a CPU can afford.
void add_for_cpu(case_list& list, const workload& work) {
  const dtype type = work.chosen_type().value_or(dtype::f32);
  if (!is_float(type)) return;
  for (std::int64_t side = 2; side <= (work.full() ? 4096 : 2048); side *= 2)
    list.add({type, cube(side)}, side >= 256 ? fmt::format("{} squares from 256", name(type)) : "");
  for (const char* layout : {"nt", "tn", "tt"})
    list.add({.type = type, .size = cube(1024), .layout = layout});
  for (const gemm_size& size :
       {cube(1023), cube(1028), skinny_shapes[0], gemm_size{128, 128, 1 << 16}})
    list.add({type, size});
  if (work.chosen_type()) return;
  for (const dtype other : {dtype::f16, dtype::bf16, dtype::f64}) list.add({other, cube(1024)});
}

std::vector<row> rows(workload& work) {
  case_list list(work);
  if (work.from_file()) return {};
  if (!work.shapes().empty()) {
    for (const gemm_size& size : work.shapes()) list.add_named(size);
  } else if (work.chosen_size()) {
    list.add_named(cube(static_cast<std::int64_t>(std::sqrt(*work.chosen_size()))));
  } else if (!work.full() && !work.names_families()) {
    list.add_named(cube(work.on_gpu() ? 4096 : 512));
  } else if (work.on_gpu()) {
    add_halves(list, work);
    add_singles(list, work);
  } else {
    add_for_cpu(list, work);
  }
  return list.take();
}

const family registered("gemm", rows);

}  // namespace
}  // namespace warpwright::cli::bench
