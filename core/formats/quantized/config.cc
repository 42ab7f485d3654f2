#include "core/formats/quantized/config.h"

#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/heap_meter.h"
#include "core/base/text.h"
#include "core/formats/common/json.h"

namespace loadstone::quantized {
namespace {

// A list of the layers of the largest models takes a few megabytes.
constexpr Limit kConfigBytes{"max-config-bytes", 16 * kMiB};
constexpr int64_t kLargestSize = int64_t{1} << 40;

struct ConfigFile {
  absl::string_view name;
  // The method that the file stands for, unless it states one.
  absl::string_view method;
};

// The first that says anything counts. The others are where AutoGPTQ, AutoAWQ
// and ModelOpt write their own settings.
constexpr ConfigFile kConfigFiles[] = {{"config.json", ""},
                                       {"quantize_config.json", "gptq"},
                                       {"quant_config.json", "awq"},
                                       {"hf_quant_config.json", "modelopt"}};

// Takes little time for a value of any size, since each layer may report it.
std::string DescribeValue(simdjson::dom::element value) {
  constexpr size_t kMostShown = 4;
  if (value.is_object()) return "an object";
  if (std::string_view text; value.get(text) == simdjson::SUCCESS) {
    return "the text " + Quote(Abbreviate(AbslView(text), 64));
  }
  if (simdjson::dom::array list; value.get(list) == simdjson::SUCCESS) {
    if (list.size() > kMostShown) return "a long list";
    for (const simdjson::dom::element item : list) {
      if (!item.is_number()) return "a list";
    }
  }
  return Quote(simdjson::minify(value));
}

absl::Status WrongSetting(absl::string_view key, simdjson::dom::element value,
                          absl::string_view wanted) {
  return Undecodable("the config's ", key, " is ", DescribeValue(value),
                     ", which is not ", wanted, "; correct the config");
}

// Python writes NaN and Infinity, which JSON lacks. This makes them zeros, and
// blanks a byte order mark.
void MakeStrictJson(std::string& text) {
  if (absl::StartsWith(text, "\xEF\xBB\xBF")) text.replace(0, 3, 3, ' ');
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (in_string) {
      i += text[i] == '\\';
      continue;
    }
    for (const std::string_view word : {"NaN", "Infinity"}) {
      if (text.compare(i, word.size(), word) != 0) continue;
      text.replace(i, word.size(), word.size(), ' ');
      text[i] = '0';
    }
  }
}

absl::Status ParseConfigFile(const ConfigFile& kind, const ByteFile& file,
                             QuantizationConfig& config,
                             const Context& context) {
  RETURN_IF_ERROR(kConfigBytes.Check(file.size(), "its size"));
  RETURN_IF_ERROR(ExpectMemory(16 * file.size(), context));
  ASSIGN_OR_RETURN(std::string text, file.ReadString(0, file.size(), context));
  MakeStrictJson(text);
  simdjson::dom::element root;
  if (const simdjson::error_code error = config.parser->parse(text).get(root)) {
    return Undecodable("it is not valid JSON (", simdjson::error_message(error),
                       ")");
  }
  const Settings top(root);
  if (!top.exists()) return Undecodable("it is no JSON object");

  absl::string_view method = kind.method;
  Settings settings = top;
  if (method.empty()) {
    ASSIGN_OR_RETURN(config.model_type, top.Text("model_type"));
    // An encoder-decoder model may wrap GPT-2, whose Conv1D layers matter.
    config.model_type = top.Child("decoder")
                            .Text("model_type", config.model_type)
                            .value_or(config.model_type);
    // MLX also copies its settings to quantization_config.
    if (settings = top.Child("quantization"); settings.Has("group_size")) {
      method = "mlx";
    }
    for (const Settings& model : {top.Child("text_config"), top}) {
      for (const char* key : {"compression_config", "quantization_config"}) {
        if (!model.Has(key) || !method.empty()) continue;
        settings = model.Child(key);
        if (!settings.exists())
          return Undecodable("its ", key, " is no object");
      }
    }
    if (settings.Has("quant_algo")) method = "modelopt";
    if (settings.Has("load_in_8bit")) method = "bitsandbytes";
  } else if (top.Child("quantization").exists()) {
    settings = top.Child("quantization");
  }
  ASSIGN_OR_RETURN(config.method, settings.Text("quant_method", method));
  if (!config.method.empty()) config.settings = settings;
  return absl::OkStatus();
}

}  // namespace

Settings::Settings(simdjson::dom::element value) {
  constexpr size_t kMostKeysSearched = 64;
  simdjson::dom::object object;
  if (value.get(object) != simdjson::SUCCESS) return;
  object_ = object;
  if (object.size() <= kMostKeysSearched) return;
  auto index = std::make_shared<Index>();
  for (const auto field : object) {
    index->try_emplace(AbslView(field.key), field.value);
  }
  index_ = std::move(index);
}

std::optional<simdjson::dom::element> Settings::Find(
    absl::string_view key) const {
  simdjson::dom::element value;
  if (index_ != nullptr) {
    const auto found = index_->find(key);
    if (found == index_->end()) return std::nullopt;
    value = found->second;
  } else if (!exists() ||
             object_->at_key({key.data(), key.size()}).get(value) !=
                 simdjson::SUCCESS) {
    return std::nullopt;
  }
  if (value.is_null()) return std::nullopt;
  return value;
}

Settings Settings::Child(absl::string_view key) const {
  const auto value = Find(key);
  return value.has_value() ? Settings(*value) : Settings();
}

void Settings::ForEach(
    absl::FunctionRef<void(absl::string_view, simdjson::dom::element)> visit)
    const {
  if (!exists()) return;
  for (const auto field : *object_) visit(AbslView(field.key), field.value);
}

absl::StatusOr<std::string> Settings::Text(absl::string_view key,
                                           absl::string_view if_absent) const {
  const auto value = Find(key);
  if (!value.has_value()) return std::string(if_absent);
  std::string_view text;
  if (value->get(text) != simdjson::SUCCESS) {
    return WrongSetting(key, *value, "text");
  }
  return absl::AsciiStrToLower(Abbreviate(AbslView(text), 64));
}

absl::StatusOr<bool> Settings::Flag(absl::string_view key,
                                    bool if_absent) const {
  const auto value = Find(key);
  bool flag = if_absent;
  if (value.has_value() && value->get(flag) != simdjson::SUCCESS) {
    return WrongSetting(key, *value, "true or false");
  }
  return flag;
}

absl::StatusOr<int64_t> Settings::Integer(
    absl::string_view key, std::optional<int64_t> if_absent) const {
  const auto value = Find(key);
  if (!value.has_value()) {
    if (if_absent.has_value()) return *if_absent;
    return Undecodable("the config lacks ", key, "; add it");
  }
  int64_t number = 0;
  if (value->get(number) != simdjson::SUCCESS) {
    return WrongSetting(key, *value, "a whole number");
  }
  return number;
}

absl::StatusOr<int64_t> Settings::Size(absl::string_view key,
                                       std::optional<int64_t> if_absent) const {
  ASSIGN_OR_RETURN(const int64_t size, Integer(key, if_absent));
  if (size < 1 || size > kLargestSize) {
    return WrongSetting(key, *Find(key), "a positive size");
  }
  return size;
}

absl::StatusOr<std::pair<int64_t, int64_t>> Settings::Sizes(
    absl::string_view key) const {
  const auto value = Find(key);
  if (!value.has_value()) {
    return Undecodable("the config lacks ", key, "; add it");
  }
  int64_t rows = 0;
  int64_t columns = 0;
  if (value->at(0).get(rows) != simdjson::SUCCESS ||
      value->at(1).get(columns) != simdjson::SUCCESS ||
      value->at(2).error() == simdjson::SUCCESS ||
      std::min(rows, columns) < 1 || std::max(rows, columns) > kLargestSize) {
    return WrongSetting(key, *value, "two positive sizes");
  }
  return std::pair(rows, columns);
}

bool IsQuantizationConfigName(absl::string_view name) {
  return absl::c_any_of(
      kConfigFiles, [&](const ConfigFile& file) { return file.name == name; });
}

absl::StatusOr<QuantizationConfig> ReadQuantizationConfig(
    const Folder& folder, absl::string_view path, bool other_files,
    const Context& context) {
  QuantizationConfig config{.parser =
                                std::make_unique<simdjson::dom::parser>()};
  for (const ConfigFile& kind : kConfigFiles) {
    if (!kind.method.empty() && !other_files) break;
    const absl::StatusOr<FilePtr> file =
        folder.Open(JoinPath(path, kind.name), context);
    if (HasReason(file.status(), reason::kFileMissing)) continue;
    absl::Status status = file.ok()
                              ? ParseConfigFile(kind, **file, config, context)
                              : file.status();
    RETURN_IF_ERROR(context.Check());
    if (absl::IsUnavailable(status) || absl::IsAborted(status) ||
        absl::IsDeadlineExceeded(status) ||
        HasReason(status, reason::kOverloaded)) {
      return status;
    }
    if (!status.ok()) {
      config.fault =
          absl::StrCat(kind.name, " cannot be used: ", status.message());
    }
    if (!status.ok() || !config.method.empty()) break;
  }
  return config;
}

}  // namespace loadstone::quantized
