// Every route that a GPU could choose for a product gives the same bits, whatever the estimates
// say.

#include "gemm/cuda/panels.hpp"
#include "tests/support/drawing.hpp"
#include "tests/support/products.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

namespace gpu = detail::gemm::gpu;
using std::int64_t;

using gpu_gemm_routes = gpu_test;

/// Runs one route of each engine, worker and kind of split-K, chosen at random.
void check_routes(const context& ctx, const product_case& each, const product_data& data) {
  const dense_array wanted = multiply_placed(ctx, each, data);
  const auto problem_of = [&](const array_view& a, const array_view& b, const output_view& c,
                              const gemm_options& options) {
    return gpu::problem{detail::gemm::checked_products(ctx, a, b, c, options).first.along_rows()};
  };
  std::map<std::tuple<gpu::engine, int, bool, int64_t>, std::vector<gpu::route>> kinds;
  multiply_placed(
      ctx, each, data,
      [&](const array_view& a, const array_view& b, const output_view& c,
          const gemm_options& options) {
        gpu::for_each_route(
            problem_of(a, b, c, options), options, gpu::facts_of(ctx),
            [&](const gpu::route& found) {
              const bool is_strided = found.runs_on == gpu::engine::strided;
              kinds[{found.runs_on,
                     is_strided ? found.strided.worker
                                : found.tile.rows + found.direct.depth + found.direct.rows,
                     found.strided.units_are_slabs || found.strided.rounds > 1 ||
                         found.joins_pieces,
                     found.piece_depth}]
                  .push_back(found);
            });
      });
  for (const auto& [kind, routes] : kinds) {
    gpu::route chosen = routes[between<std::size_t>(0, routes.size() - 1)];
    const dense_array got =
        multiply_placed(ctx, each, data,
                        [&](const array_view& a, const array_view& b, const output_view& c,
                            const gemm_options& options) {
                          const gpu::problem given = problem_of(a, b, c, options);
                          gpu::cut_into_panels(given, chosen, options.scratch_limit);
                          const guarded scratch(ctx, gpu::panel_scratch(given, chosen).bytes);
                          gpu::run(ctx, given, chosen, static_cast<std::byte*>(scratch.data()));
                          scratch.contents();
                        });
    const gpu::strided_shape& shape = chosen.strided;
    require(same_items(got, wanted)
            << " in " << each << ", engine " << static_cast<int>(chosen.runs_on) << ", pieces of "
            << chosen.piece_depth << ", worker " << shape.worker << ", " << shape.units
            << (shape.units_are_slabs ? " slabs of " : " of ") << shape.rows << 'x' << shape.columns
            << 'x' << shape.depth);
  }
}

/// A product with up to about 2^17 items in each operand, in which any side may be long.
product_case any_product(dtype type) {
  const auto side = [](int64_t room) {
    return between<int64_t>(1, std::min<int64_t>(any_of(std::array{1, 4, 20, 300, 3000, 70'000}),
                                                 std::max<int64_t>(room, 1)));
  };
  constexpr int64_t room = 1 << 17;
  const int64_t k = side(room);
  const int64_t m = side(room / k);
  const int64_t n = side(room / std::max(k, m));
  const int shared = between(0, 4);
  product_case each{type, m, n, k, {}, any_placing(), any_placing(), any_placing()};
  each.batches = side(room / std::max({m * k, n * k, m * n}));
  each.one_a = shared == 0;
  each.one_b = shared == 1;
  each.options = any_of(
      std::array{gemm_options{}, gemm_options{}, any_of(every_path(type, device_kind::cuda))});
  each.options.beta = any_of(std::array{0.0, 0.0, 0.5});
  if (size_of(type) == 2 && between(0, 3) > 0) each.output = dtype::f32;
  if (between(0, 3) == 0) each.bias = type;
  return each;
}

void check_routes_on_any_data(const context& ctx, const product_case& each) {
  const product_data data = random_data(
      each,
      any_of(std::array{distribution::gaussian, distribution::spread, distribution::any_finite}));
  for (int left = between(-2, 2); left > 0; --left) {
    const dense_array& items = left == 1 ? data.a : data.b;
    set_item(items, between<int64_t>(0, items.count() - 1),
             any_of(std::array{1e35, -HUGE_VAL, std::nan("")}));
  }
  check_routes(ctx, each, data);
}

TEST_F(gpu_gemm_routes, all_give_the_same_bits) {
  const context ctx = context::cuda();
  for (const dtype type : float_dtypes) {
    EXPECT_TRUE(rc::check([&] { check_routes_on_any_data(ctx, any_product(type)); }));
  }
}

TEST_F(gpu_gemm_routes, of_long_vectors_give_the_same_bits) {
  const context ctx = context::cuda();
  EXPECT_TRUE(rc::check([&] {
    product_case each{dtype::f32, 1, 1, between<int64_t>(16'385, 70'000)};
    if (between(0, 1) == 0) each.a = any_placing();
    if (between(0, 1) == 0) each.b = any_placing();
    each.batches = between(1, 3);
    check_routes_on_any_data(ctx, each);
  }));
}

}  // namespace
}  // namespace warpwright::testing
