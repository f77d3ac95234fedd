#include <fstream>
#include <iomanip>
#include <stdexcept>

#include "cases.hpp"

namespace warpwright::golden {

hashes load(const std::string& path) {
  std::ifstream file(path);
  hashes all;
  std::string devices;
  std::string name;
  for (std::uint64_t hash = 0; file >> devices >> name >> std::hex >> hash;)
    all[devices.append(" ").append(name)] = hash;
  if (!file.eof()) throw std::runtime_error("cannot read " + path);
  return all;
}

void save(const std::string& path, const hashes& all) {
  std::ofstream file(path);
  for (const auto& [key, hash] : all)
    file << key << ' ' << std::hex << std::setfill('0') << std::setw(16) << hash << '\n';
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

std::string differences(const hashes& computed, const hashes& recorded) {
  std::string lines;
  for (const auto& [key, hash] : computed) {
    const auto found = recorded.find(key);
    if (found == recorded.end() || found->second != hash)
      lines += key + (found == recorded.end() ? " is not recorded\n" : " has changed\n");
  }
  return lines;
}

}  // namespace warpwright::golden
