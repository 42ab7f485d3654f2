#include "core/tensor/encoding.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace loadstone {

std::string Encoding::PlainName(absl::string_view codes_name) const {
  if (!absl::ConsumeSuffix(&codes_name, codes_suffix)) {
    return std::string(codes_name);
  }
  return absl::StrCat(codes_name, plain_suffix);
}

absl::string_view ActivationScaleEnding(absl::string_view name) {
  static constexpr absl::string_view kEndings[] = {
      "input_scale",      "input_global_scale",
      "input_zero_point", "input_scale_ub",
      "scale_input",      "activation_scale",
      "output_scale",     "output_zero_point",
      "q_scale",          "k_scale",
      "v_scale",          "kv_scale",
      "k_zero_point",     "v_zero_point"};
  for (const absl::string_view ending : kEndings) {
    absl::string_view rest = name;
    if (absl::ConsumeSuffix(&rest, ending) &&
        (rest.empty() || absl::EndsWith(rest, ".") ||
         absl::EndsWith(rest, "proj_"))) {
      return ending;
    }
  }
  return "";
}

}  // namespace loadstone
