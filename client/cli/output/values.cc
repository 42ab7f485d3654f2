#include "client/cli/output/values.h"

#include <charconv>
#include <cmath>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/tensor/fill.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::cli {
namespace {

using Texts = std::vector<std::string>;

template <typename Number>
std::string NumberText(Number value) {
  if constexpr (std::is_integral_v<Number>) {
    return absl::StrCat(value);
  } else {
    if (std::isnan(value)) return "nan";
    const Number size = std::abs(value);
    const bool plain = size == 0 || (size >= Number{1e-4F} && size < 1e16);
    char buffer[64];
    const std::string text(buffer,
                           std::to_chars(buffer, std::end(buffer), value,
                                         plain ? std::chars_format::fixed
                                               : std::chars_format::scientific)
                               .ptr);
    return plain && !absl::StrContains(text, '.') ? text + ".0" : text;
  }
}

// Widens the elements to `wide`, which is the type Number.
template <typename Number>
absl::StatusOr<Texts> TextsAs(std::string bytes, DataType dtype, int64_t count,
                              DataType wide) {
  ASSIGN_OR_RETURN(LazyTensor tensor,
                   LazyTensor::FromBytes(std::move(bytes), dtype, {count}));
  ASSIGN_OR_RETURN(tensor, tensor.Cast(wide));
  std::vector<Number> numbers(count);
  RETURN_IF_ERROR(Fill(
      tensor, 0, {reinterpret_cast<char*>(numbers.data()), tensor.size_bytes()},
      Context()));
  Texts texts;
  texts.reserve(count);
  for (const Number number : numbers) texts.push_back(NumberText(number));
  return texts;
}

absl::StatusOr<Texts> ComplexTexts(std::string bytes, DataType dtype,
                                   int64_t count) {
  const DataType half = dtype == DATA_TYPE_C64 ? DATA_TYPE_F32 : DATA_TYPE_F64;
  ASSIGN_OR_RETURN(const Texts halves,
                   ValueTexts(std::move(bytes), half, 2 * count));
  Texts texts;
  for (size_t i = 0; i < halves.size(); i += 2) {
    const std::string& imaginary = halves[i + 1];
    texts.push_back(absl::StrCat(halves[i], imaginary[0] == '-' ? "" : "+",
                                 imaginary, "j"));
  }
  return texts;
}

}  // namespace

std::string FloatText(double value) { return NumberText(value); }

std::string JsonNumber(const std::string& text) {
  const bool foreign =
      text == "nan" || absl::EndsWith(text, "inf") || absl::EndsWith(text, "j");
  return foreign ? "\"" + text + "\"" : text;
}

absl::StatusOr<Texts> ValueTexts(std::string bytes, DataType dtype,
                                 int64_t count) {
  switch (KindOf(dtype)) {
    case TypeKind::kBool: {
      Texts texts;
      for (const char byte : bytes) texts.emplace_back(byte ? "true" : "false");
      return texts;
    }
    case TypeKind::kUnsigned:
      return TextsAs<uint64_t>(std::move(bytes), dtype, count, DATA_TYPE_U64);
    case TypeKind::kSigned:
      return TextsAs<int64_t>(std::move(bytes), dtype, count, DATA_TYPE_I64);
    case TypeKind::kComplex:
      return ComplexTexts(std::move(bytes), dtype, count);
    default:
      if (dtype == DATA_TYPE_F64) {
        return TextsAs<double>(std::move(bytes), dtype, count, DATA_TYPE_F64);
      }
      return TextsAs<float>(std::move(bytes), dtype, count, DATA_TYPE_F32);
  }
}

}  // namespace loadstone::cli
