#pragma once

#include <dlfcn.h>

#include <iostream>
#include <stdexcept>
#include <string>

namespace warpwright::cli::peers {

/// A peer's library, which stays loaded until the process ends.
class shared_library {
 public:
  explicit shared_library(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr)
      std::cerr << "warpwright: some rows have no peer: " << dlerror() << '\n';
  }

  bool loaded() const { return handle_ != nullptr; }

  template <class Function>
  Function* find(const char* name) const {
    void* found = dlsym(handle_, name);
    if (found == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Function*>(found);
  }

 private:
  void* handle_;
};

}  // namespace warpwright::cli::peers
