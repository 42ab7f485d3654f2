#ifndef LOADSTONE_CORE_FORMATS_COMMON_NUMBER_TEXT_H_
#define LOADSTONE_CORE_FORMATS_COMMON_NUMBER_TEXT_H_

#include <charconv>
#include <cmath>
#include <string>

namespace loadstone {

// The shortest text that reads back as `value`, laid out as Python does.
inline std::string FloatText(double value) {
  const double magnitude = std::abs(value);
  const bool plain = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  char digits[32];
  std::string text(digits, std::to_chars(digits, digits + sizeof(digits), value,
                                         plain ? std::chars_format::fixed
                                               : std::chars_format::scientific)
                               .ptr);
  return plain && text.find('.') == std::string::npos ? text + ".0" : text;
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_NUMBER_TEXT_H_
