#include "cli/run/npy/header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "cli/usage_error.hpp"

namespace warpwright::cli::npy {
namespace {

constexpr std::size_t max_axes = 64;  // NumPy's own limit.

/// Reads the few Python literals that a header is made of.
class scanner {
 public:
  explicit scanner(std::string_view text) : rest_(text) {}

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty();
  }

  bool take(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(fmt::format("'{}'", token));
  }

  std::string_view string() {
    const bool single = take("'");
    if (!single && !take("\"")) fail("a string");
    const std::size_t length = rest_.find(single ? '\'' : '"');
    if (length == std::string_view::npos) fail("the end of a string");
    const std::string_view value = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return value;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) fail("True or False");
    return false;
  }

  std::int64_t extent() {
    std::int64_t value = -1;
    if (!at_end()) {
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr;
      if (value >= 0) rest_.remove_prefix(end - rest_.data());
    }
    if (value < 0) fail("an extent from 0 to 2^63 - 1");
    take("L");  // Python 2 wrote this after long integers.
    return value;
  }

  /// Calls `element` on each element of a list that `close` ends.
  template <class Element>
  void list(std::string_view close, Element element) {
    while (!take(close)) {
      element();
      if (!take(",")) return expect(close);
    }
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    throw usage_error(fmt::format("damaged header: expected {} before \"{:.20}\"", wanted, rest_));
  }

 private:
  std::string_view rest_;
};

/// "f4" and so on.
std::string type_code(dtype type) {
  if (type == dtype::boolean) return "b1";
  const char integer = is_unsigned(type) ? 'u' : 'i';
  return fmt::format("{}{}", is_float(type) ? 'f' : integer, size_of(type));
}

/// A `descr` is anything that `numpy.dtype` takes, and other writers than NumPy use these forms
/// too.
struct spelling {
  dtype type;
  /// As on 64-bit Linux, where a C long has 8 bytes.
  std::string_view letters;
  std::string_view name;
};

constexpr spelling spellings[] = {
    {dtype::boolean, "?", "bool"}, {dtype::i8, "b", "int8"},      {dtype::u8, "B", "uint8"},
    {dtype::i16, "h", "int16"},    {dtype::u16, "H", "uint16"},   {dtype::i32, "i", "int32"},
    {dtype::u32, "I", "uint32"},   {dtype::i64, "lqpn", "int64"}, {dtype::u64, "LQPN", "uint64"},
    {dtype::f16, "e", "float16"},  {dtype::f32, "f", "float32"},  {dtype::f64, "d", "float64"}};

std::string_view unsupported_kind(std::string_view code) {
  switch (code.empty() ? ' ' : code.front()) {
    case 'O': return "an object dtype";
    case 'c': return "a complex dtype";
    case 'S':
    case 'U': return "a string dtype";
    case 'M':
    case 'm': return "a date or time dtype";
    case 'V': return "a void dtype";
    default: return "a dtype";
  }
}

void parse_descr(scanner& text, header& head) {
  if (text.take("[")) throw usage_error("it has a structured dtype, which is not supported");
  const std::string_view descr = text.string();
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  head.big_endian = descr.starts_with('>');
  for (const spelling& each : spellings) {
    const bool is_letter = code.size() == 1 && each.letters.find(code[0]) != std::string_view::npos;
    if (is_letter || code == type_code(each.type) || descr == each.name) {
      head.type = each.type;
      return;
    }
  }
  throw usage_error(fmt::format(
      "it has {} ('{:.20}') that is not supported; bool, integers, f16, f32 and f64 are",
      unsupported_kind(code), descr));
}

}  // namespace

header parse_header(std::string_view text) {
  header head;
  scanner input(text);
  std::set<std::string_view> keys;
  input.expect("{");
  input.list("}", [&] {
    const std::string_view key = input.string();
    input.expect(":");
    if (!keys.insert(key).second)
      throw usage_error(fmt::format("damaged header: '{}' is given twice", key));
    if (key == "descr") {
      parse_descr(input, head);
    } else if (key == "fortran_order") {
      head.fortran_order = input.boolean();
    } else if (key == "shape") {
      input.expect("(");
      input.list(")", [&] { head.shape.push_back(input.extent()); });
      if (head.shape.size() > max_axes) throw usage_error("damaged header: over 64 axes");
    } else {
      throw usage_error(fmt::format("damaged header: unknown key '{:.20}'", key));
    }
  });
  if (!input.at_end()) input.fail("its end");
  for (const std::string_view key : {"descr", "fortran_order", "shape"}) {
    if (!keys.contains(key)) throw usage_error(fmt::format("damaged header: '{}' is missing", key));
  }
  return head;
}

std::string format_header(dtype type, const std::vector<std::int64_t>& shape) {
  if (type == dtype::bf16) throw usage_error(".npy files cannot hold bf16");
  return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                     size_of(type) == 1 ? '|' : '<', type_code(type), fmt::join(shape, ", "),
                     shape.size() == 1 ? "," : "");
}

}  // namespace warpwright::cli::npy
