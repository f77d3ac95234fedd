// A sum with the same bits for any number of ranks: mpirun -n 4 mpi_sum

#include <mpi.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <limits>
#include <span>
#include <vector>

#include <warpwright/warpwright.hpp>

namespace ww = warpwright;

namespace {

/// Every rank gives its own items, and gets the sum of all.
double sum_over_ranks(const ww::context& ctx, std::span<const double> mine) {
  std::array<std::int64_t, ww::sum_state_words> state{};
  ww::sum_state(ctx, ww::host_array(mine), ww::host_array(state));
  MPI_Allreduce(MPI_IN_PLACE, state.data(), state.size(), MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  double total = 0;
  ww::round_sum(ctx, ww::host_array(state), ww::host_array(&total, 1));
  return total;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  std::vector<double> all(100000);
  for (int i = 0; i < std::ssize(all); ++i) all[i] = std::ldexp(std::sin(i), (i % 200) - 100);
  const std::size_t begin = all.size() * rank / ranks;
  const std::span mine(&all[begin], (all.size() * (rank + 1) / ranks) - begin);

  const auto cpu = ww::context::cpu({.threads = 1});
  const double total = sum_over_ranks(cpu, mine);
  bool right = total == ww::sum<double>(cpu, ww::host_array(all));

  all.front() = std::numeric_limits<double>::infinity();
  right &= sum_over_ranks(cpu, mine) == all.front();
  all.back() = -all.front();
  right &= std::isnan(sum_over_ranks(cpu, mine));

  if (rank == 0) std::printf("%a\n", total);
  MPI_Finalize();
  return right ? 0 : 1;
}
