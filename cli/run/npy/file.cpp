#include "cli/run/npy/file.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <system_error>

#include "cli/replace_file.hpp"
#include "cli/run/npy/header.hpp"
#include "cli/run/npy/source.hpp"
#include "cli/usage_error.hpp"

namespace warpwright::cli::npy {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
/// Far more than the header of any supported array.
constexpr std::uint32_t max_header_bytes = 1 << 20;

/// Counts `file.bytes` down.
std::string read_some(source& file, std::size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(file.read(text.data(), bytes));
  file.bytes -= std::ssize(text);
  return text;
}

std::string read_header_part(source& file, std::size_t bytes) {
  std::string text = read_some(file, bytes);
  if (text.size() < bytes) throw usage_error("truncated: the file ends inside its header");
  return text;
}

header read_header(source& file) {
  const std::string start = read_some(file, magic.size());
  if (start.empty()) throw usage_error("not a .npy file: it is empty");
  if (!magic.starts_with(start)) throw usage_error("not a .npy file: it lacks NumPy's signature");

  const std::string version = read_header_part(file, 2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    throw usage_error(fmt::format(".npy version {}.{} is not supported; 1.0 to 3.0 are",
                                  static_cast<std::uint8_t>(version[0]),
                                  static_cast<std::uint8_t>(version[1])));
  }
  const std::string length_bytes = read_header_part(file, version[0] == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > max_header_bytes) {
    throw usage_error(fmt::format("damaged header: it claims a length of {} bytes", length));
  }
  return parse_header(read_header_part(file, length));
}

/// The header's item count, once it is known to fit in `available` bytes.
std::int64_t checked_count(const header& head, std::int64_t available) {
  if (std::ranges::count(head.shape, 0) > 0) return 0;
  auto bytes = static_cast<std::int64_t>(size_of(head.type));
  for (const std::int64_t extent : head.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      throw usage_error("the header claims more data than any file holds");
    }
  }
  if (bytes > available) {
    throw usage_error(fmt::format(
        "truncated: the header claims {} bytes of data, and the file holds {}", bytes, available));
  }
  return bytes / static_cast<std::int64_t>(size_of(head.type));
}

reference::dense_array from_fortran_order(const reference::dense_array& stored,
                                          const std::vector<std::int64_t>& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  reference::dense_array ordered(stored.type(), stored.count());
  dispatch(stored.type(), [&]<class T>() {
    const T* source = stored.items<T>().data();
    std::vector<std::int64_t> index(shape.size());
    std::int64_t offset = 0;
    for (T& item : ordered.items<T>()) {
      item = source[offset];
      for (std::size_t axis = shape.size(); axis-- > 0;) {
        offset += strides[axis];
        if (++index[axis] < shape[axis]) break;
        offset -= strides[axis] * shape[axis];
        index[axis] = 0;
      }
    }
  });
  return ordered;
}

array read_array(const std::filesystem::path& path) {
  source file = open_source(path);
  const header head = read_header(file);
  reference::dense_array items(head.type, checked_count(head, file.bytes));
  if (file.read(items.items<char>().data(), items.bytes().size()) != items.bytes().size())
    throw usage_error("its data could not be read");
  read_some(file, 1);  // An archive's checksum is checked at the end of its data.
  if (head.big_endian) {
    const std::size_t width = size_of(head.type);
    const std::span<std::byte> bytes = items.bytes();
    for (std::size_t i = 0; i < bytes.size(); i += width)
      std::ranges::reverse(bytes.subspan(i, width));
  }
  if (head.type == dtype::boolean) {
    for (std::uint8_t& item : items.items<std::uint8_t>()) item = item != 0 ? 1 : 0;
  }
  if (head.fortran_order && items.count() > 1) items = from_fortran_order(items, head.shape);
  return {std::move(items), head.shape};
}

}  // namespace

array load(const std::filesystem::path& path) {
  try {
    return read_array(path);
  } catch (const usage_error& cause) {
    throw usage_error(fmt::format("{}: {}", path.string(), cause.what()));
  } catch (const std::system_error& cause) {
    throw usage_error(fmt::format("{}: {}", path.string(), cause.code().message()));
  }
}

void save(const std::filesystem::path& path, const array& data) {
  std::string text = format_header(data.items.type(), data.shape);
  // Spaces and a newline bring the data to a multiple of 64 bytes, past the 10 that come first.
  text.append(63 - ((10 + text.size()) % 64), ' ').push_back('\n');
  const std::string head = std::string(magic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
                           static_cast<char>(text.size() / 256) + text;
  replace_file(path, {std::as_bytes(std::span(head)), data.items.bytes()});
}

}  // namespace warpwright::cli::npy
