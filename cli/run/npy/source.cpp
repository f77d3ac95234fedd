#include "cli/run/npy/source.hpp"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "cli/usage_error.hpp"

namespace warpwright::cli::npy {
namespace {

/// DEFLATE packs at most this many bytes into one, which bounds what a small archive may claim.
constexpr std::uint64_t best_compression = 1032;

[[noreturn]] void refuse_archive(std::string_view cause) {
  throw usage_error(fmt::format("damaged .npz archive: {}", cause));
}

void check_one_array(zip_t* archive) {
  const std::int64_t count = zip_get_num_entries(archive, 0);
  if (count == 1) return;
  constexpr std::int64_t most_named = 5;
  std::vector<std::string> names;
  for (std::int64_t i = 0; i < std::min(count, most_named); ++i) {
    const char* name = zip_get_name(archive, i, 0);
    names.emplace_back(name != nullptr ? name : "?");
  }
  if (count > most_named) names.emplace_back("...");
  throw usage_error(
      fmt::format("this .npz archive holds {} arrays ({}); save just one, with numpy.save", count,
                  fmt::join(names, ", ")));
}

source open_archive(const std::filesystem::path& path) {
  int code = 0;
  const std::shared_ptr<zip_t> archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (!archive) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    refuse_archive(cause);
  }
  check_one_array(archive.get());
  zip_stat_t entry;
  if (zip_stat_index(archive.get(), 0, 0, &entry) != 0) refuse_archive(zip_strerror(archive.get()));
  if (entry.size / best_compression > std::filesystem::file_size(path))
    refuse_archive("it claims more data than it can hold");
  zip_file_t* opened = zip_fopen_index(archive.get(), 0, 0);
  if (opened == nullptr) refuse_archive(zip_strerror(archive.get()));

  const std::shared_ptr<zip_file_t> file(opened, [archive](zip_file_t* own) { zip_fclose(own); });
  return {static_cast<std::int64_t>(entry.size), [file](char* to, std::size_t count) {
            std::size_t done = 0;
            for (zip_int64_t got = 1; got > 0 && done < count; done += got) {
              got = zip_fread(file.get(), to + done, count - done);
              if (got < 0) refuse_archive(zip_file_strerror(file.get()));
            }
            return done;
          }};
}

}  // namespace

source open_source(const std::filesystem::path& path) {
  // Its size must be known before any memory is spent on the header's word.
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path))
    throw usage_error("not a regular file");
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  if (!*file) throw std::system_error(errno, std::generic_category());
  if (file->get() == 'P' && file->get() == 'K') return open_archive(path);
  file->clear();
  file->seekg(0);
  return {static_cast<std::int64_t>(std::filesystem::file_size(path)),
          [file](char* to, std::size_t count) -> std::size_t {
            return file->read(to, static_cast<std::streamsize>(count)).gcount();
          }};
}

}  // namespace warpwright::cli::npy
