#include "core/formats/common/top_level_key.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/encoding.h"

namespace loadstone {

std::optional<absl::string_view> NameUnder(absl::string_view key,
                                           absl::string_view name) {
  if (absl::ConsumePrefix(&name, key) && absl::ConsumePrefix(&name, ".")) {
    return name;
  }
  return std::nullopt;
}

absl::Status KeyNotFound(absl::string_view key, std::vector<std::string> keys) {
  constexpr size_t kMostListed = 16;
  std::sort(keys.begin(), keys.end(), NaturalLess);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  for (std::string& listed : keys) listed = Abbreviate(listed, 100);
  return Error(reason::kKeyNotFound, "there is no top-level key ", Quote(key),
               keys.empty() ? ", nor any other; leave top_level_key empty"
                            : "; use one of the keys that there are: ",
               QuoteSome(keys, kMostListed));
}

absl::Status KeepUnderKey(absl::string_view key, Checkpoint& checkpoint) {
  if (key.empty()) return absl::OkStatus();
  std::vector<NamedTensor> kept;
  std::vector<std::string> keys;
  const NamedTensor* lone = nullptr;
  for (const NamedTensor& named : checkpoint.tensors) {
    if (const auto name = NameUnder(key, named.name)) {
      kept.emplace_back(named).name = std::string(*name);
    } else if (named.name == key) {
      lone = &named;
    } else if (kept.empty()) {
      keys.push_back(named.name.substr(0, named.name.find('.')));
    }
  }
  if (kept.empty()) {
    if (lone == nullptr) return KeyNotFound(key, std::move(keys));
    kept.emplace_back(*lone).name = kLoneTensorName;
  }
  for (NamedTensor& named : kept) {
    if (named.encoding == nullptr) continue;
    Encoding encoding = *named.encoding;
    for (Encoding::Part& part : encoding.parts)
      part.name = std::string(NameUnder(key, part.name).value_or(part.name));
    encoding.parts.front().name = named.name;
    named.encoding = std::make_shared<const Encoding>(std::move(encoding));
  }
  checkpoint.tensors = std::move(kept);
  return absl::OkStatus();
}

}  // namespace loadstone
