#ifndef LOADSTONE_CORE_FORMATS_QUANTIZED_CONFIG_H_
#define LOADSTONE_CORE_FORMATS_QUANTIZED_CONFIG_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/base/status.h"
#include "core/io/folder.h"
#include "simdjson.h"

namespace loadstone::quantized {

// Says that one weight cannot be decoded. Its stored tensors are still served.
template <typename... Parts>
absl::Status Undecodable(const Parts&... cause) {
  return Error(reason::kTensorUnsupported, absl::StrCat(cause...));
}

// An object of a config, or none. A key whose value is null counts as absent.
// Its parser must outlive it. Errors are Undecodable().
//
// Making one takes time in proportion to its keys, so do that once for a model,
// and not for each layer.
class Settings {
 public:
  Settings() = default;
  explicit Settings(simdjson::dom::element value);

  bool exists() const { return object_.has_value(); }
  bool empty() const { return !exists() || object_->size() == 0; }
  std::optional<simdjson::dom::element> Find(absl::string_view key) const;
  bool Has(absl::string_view key) const { return Find(key).has_value(); }
  Settings Child(absl::string_view key) const;
  void ForEach(
      absl::FunctionRef<void(absl::string_view, simdjson::dom::element)> visit)
      const;

  // In lower case.
  absl::StatusOr<std::string> Text(absl::string_view key,
                                   absl::string_view if_absent = "") const;
  absl::StatusOr<bool> Flag(absl::string_view key, bool if_absent) const;
  // Without `if_absent`, the key is required.
  absl::StatusOr<int64_t> Integer(absl::string_view key,
                                  std::optional<int64_t> if_absent = {}) const;
  // A positive number of elements.
  absl::StatusOr<int64_t> Size(absl::string_view key,
                               std::optional<int64_t> if_absent = {}) const;
  // Two of them, such as a block's rows and columns.
  absl::StatusOr<std::pair<int64_t, int64_t>> Sizes(
      absl::string_view key) const;

 private:
  using Index = absl::flat_hash_map<absl::string_view, simdjson::dom::element>;

  std::optional<simdjson::dom::object> object_;
  // Of a large object only. simdjson passes over all keys to find one.
  std::shared_ptr<const Index> index_;
};

// What the files beside a model's weights say of their quantisation.
struct QuantizationConfig {
  // As transformers' quant_method, or "mlx". Empty if no file says.
  std::string method;
  Settings settings;
  // transformers' name for the architecture, if config.json gives it.
  std::string model_type;
  // Why a file that may have said could not be read, if so.
  std::string fault;
  // Holds what `settings` refers to.
  std::unique_ptr<simdjson::dom::parser> parser;
};

// Whether ReadQuantizationConfig() may open a file of this base name.
bool IsQuantizationConfigName(absl::string_view name);

// Looks in the subfolder `path`, and past config.json only with `other_files`.
// It fails only if trying again might help; any other problem is the result's
// `fault`.
absl::StatusOr<QuantizationConfig> ReadQuantizationConfig(
    const Folder& folder, absl::string_view path, bool other_files,
    const Context& context);

}  // namespace loadstone::quantized

#endif  // LOADSTONE_CORE_FORMATS_QUANTIZED_CONFIG_H_
