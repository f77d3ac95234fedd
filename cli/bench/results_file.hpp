#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace warpwright::cli::bench {

/// The file that `--benchmark_out` names. Google Benchmark empties it at the start and ignores
/// failed writes, so it is given a temporary file, and the user's is replaced whole at the end.
class results_file {
 public:
  /// Points the flag, if it is among `flags`, at the temporary file. Refuses a bad path at once.
  explicit results_file(std::vector<std::string>& flags);

  void save() const;

 private:
  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> temporary_{nullptr, std::fclose};
};

}  // namespace warpwright::cli::bench
