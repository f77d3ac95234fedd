#include "cli/tune/suite.hpp"

#include <algorithm>
#include <random>

#include <warpwright/warpwright.hpp>

#include "cli/commands.hpp"
#include "reference/generate.hpp"
#include "reference/segment_shapes.hpp"

namespace warpwright::cli::tune {
namespace {

using std::int64_t;

/// Of each input. Several times any L2, and small enough for any GPU.
constexpr int64_t input_bytes = int64_t{1} << 28;
constexpr int64_t most_f32 = input_bytes / 4;

}  // namespace

suite::suite(const context& ctx, std::string_view family) : ctx_(ctx), output_(ctx, input_bytes) {
  if (family == "reduce") add_reductions();
  if (family == "segmented") add_segments();
  if (family == "indexed") add_groups();
  if (family == "scan") add_scans();
  if (family == "sort") add_sorts();
  if (family == "gemm") add_products();
}

array_view suite::items(dtype type, const layout& shape) {
  auto found = std::ranges::find(inputs_, type, &random_items::type);
  if (found == inputs_.end()) {
    const reference::dense_array made =
        generate(type, input_bytes / size_of(type), reference::distribution::gaussian);
    found = inputs_.insert(found, {type, buffer(ctx_, input_bytes)});
    found->memory.upload(made.bytes().data(), input_bytes);
  }
  return found->memory.view(type, shape);
}

void suite::add_reductions() {
  const std::pair<op, dtype> reductions[] = {{op::sum, dtype::f32},
                                             {op::sum, dtype::bf16},
                                             {op::sum, dtype::f64},
                                             {op::argmax, dtype::f32}};
  for (const auto& [operation, type] : reductions) {
    const output_view result = output_.view(result_dtype(operation, type), 1);
    for (int64_t bytes = input_bytes; bytes >= 1 << 14; bytes /= 4) {
      const array_view input = items(type, bytes / size_of(type));
      probes_.push_back(
          {[=, chosen = operation](const context& on) { reduce(on, input, result, chosen); },
           size_of(result.type)});
    }
  }
}

void suite::add_segments() {
  const auto add = [&](const layout& shape, const segments& cut, int64_t results) {
    const array_view input = items(dtype::f32, shape);
    const output_view sums = output_.view(dtype::f32, results);
    probes_.push_back({[=](const context& on) { segmented_reduce(on, input, cut, sums, op::sum); },
                       results * sizeof(float)});
  };
  for (const reference::segment_shape& shape : reference::standard_shapes()) {
    const std::vector<int64_t> wide = shape.offsets(most_f32);
    const std::vector<int> bounds(wide.begin(), wide.end());
    const buffer& offsets = offsets_.emplace_back(ctx_, bounds.size() * sizeof(int));
    offsets.upload(bounds.data(), offsets.bytes());
    add(most_f32, offsets.view<int>(std::ssize(bounds)), std::ssize(bounds) - 1);
  }
  for (const int64_t width : {6, 40, 300, 5000, 100000}) {
    const int64_t rows = most_f32 / width;
    add({rows, width}, axis{1}, rows);
    add({rows, width}, axis{0}, width);
  }
}

void suite::add_groups() {
  constexpr int most_rows = 1 << 25;
  constexpr int groups = 1 << 19;
  std::vector<int> keys(most_rows);
  std::ranges::generate(keys, [draw = std::minstd_rand()]() mutable { return draw() % groups; });
  const buffer& index = offsets_.emplace_back(ctx_, keys.size() * sizeof(int));
  index.upload(keys.data(), index.bytes());
  const output_view sums = output_.view(dtype::f32, groups);
  for (int64_t rows = 1 << 20; rows <= most_rows; rows *= 2) {
    const array_view input = items(dtype::f32, rows);
    const by_index cut(index.view<int>(rows), groups);
    probes_.push_back({[=](const context& on) { segmented_reduce(on, input, cut, sums, op::sum); },
                       groups * sizeof(float)});
  }
}

void suite::add_scans() {
  for (const dtype type : {dtype::f32, dtype::i32}) {
    for (const int64_t count : {most_f32 / 8, most_f32}) {
      const array_view input = items(type, count);
      const output_view sums = output_.view(type, count);
      probes_.push_back({[=](const context& on) { scan(on, input, sums); }, count * size_of(type)});
    }
  }
}

void suite::add_sorts() {
  // Uniform integers get even buckets, floats need splitters, and f16 takes radix passes.
  for (const dtype type : {dtype::f16, dtype::u32, dtype::u64, dtype::f32, dtype::f64}) {
    for (int64_t count = 1 << 15; count <= 1 << 24; count *= 2) {
      const array_view keys = items(type, count);
      const array_view values = items(dtype::f32, count);
      const output_view sorted = output_.view(type, count);
      output_view moved = output_.view(dtype::f32, count);
      moved.data = static_cast<std::byte*>(moved.data) + (count * size_of(type));
      probes_.push_back(
          {[=](const context& on) { sort(on, keys, sorted); }, count * size_of(type)});
      probes_.push_back({[=](const context& on) { sort_pairs(on, keys, values, sorted, moved); },
                         count * (size_of(type) + sizeof(float))});
    }
  }
}

void suite::add_products() {
  const auto add = [&](dtype type, const gemm_size& size, const gemm_options& options) {
    const array_view a = items(type, {size.m, size.k});
    const array_view b = items(type, {size.k, size.n});
    const output_view c = output_.view(type, {size.m, size.n});
    probes_.push_back(
        {[=](const context& on) { gemm(on, a, b, c, options); }, size.m * size.n * size_of(type)});
  };
  constexpr gemm_size sizes[] = {{384, 384, 384},    {768, 768, 768},    {1280, 1280, 1280},
                                 {2304, 2304, 2304}, {8, 5120, 5120},    {96, 11008, 4096},
                                 {600, 3072, 768},   {1500, 1000, 3000}, {3584, 3584, 1024}};
  for (const gemm_size& size : sizes) {
    add(dtype::bf16, size, {});
    add(dtype::f32, size, {});
    if (size.m * size.n * size.k > int64_t{1} << 32) continue;
    add(dtype::bf16, size, {.portable = true});
    add(dtype::f32, size, {.precision = precision::ieee});
    add(dtype::f64, size, {});
  }
}

}  // namespace warpwright::cli::tune
