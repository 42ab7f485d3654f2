#include <cstdint>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "client/cli/commands/commands.h"
#include "client/cli/output/output.h"
#include "client/cli/output/values.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

using Entry = v1::ConfigEntry;

// A value as JSON; for a container, its opening bracket.
std::string JsonValue(const Entry& entry) {
  switch (entry.value_case()) {
    case Entry::kBoolValue:
      return entry.bool_value() ? "true" : "false";
    case Entry::kIntValue:
      return absl::StrCat(entry.int_value());
    case Entry::kBigIntValue:
      return Printable(entry.big_int_value());
    case Entry::kFloatValue:
      return JsonNumber(FloatText(entry.float_value()));
    case Entry::kStringValue:
      return JsonString(entry.string_value());
    case Entry::kBytesValue:
      return absl::StrCat(R"({"$bytes": ")",
                          absl::Base64Escape(entry.bytes_value()), "\"}");
    case Entry::kOpaqueValue:
      return absl::StrCat(R"({"$opaque": )", JsonString(entry.opaque_value()),
                          "}");
    case Entry::kMapValue:
      return "{";
    case Entry::kListValue:
      return "[";
    default:
      return "null";
  }
}

bool IsContainer(const Entry& entry) {
  return entry.has_map_value() || entry.has_list_value();
}

// One line of JSON. A tensor in a list becomes null, so that the items after it
// keep their indices.
void PrintNested(const v1::GetConfigResponse& config) {
  struct Open {
    bool is_list;
    uint32_t count = 0;
  };
  std::vector<Open> open;
  const auto close_to = [&](size_t depth) {
    for (; open.size() > depth; open.pop_back()) {
      std::cout << (open.back().is_list ? ']' : '}');
    }
  };
  for (const Entry& entry : config.entries()) {
    close_to(entry.depth());
    if (!open.empty()) {
      Open& parent = open.back();
      if (parent.count > 0) std::cout << ", ";
      uint32_t index = 0;
      if (!parent.is_list) {
        std::cout << JsonString(entry.key()) << ": ";
      } else if (absl::SimpleAtoi(entry.key(), &index)) {
        for (; parent.count < index; ++parent.count) std::cout << "null, ";
      }
      ++parent.count;
    }
    std::cout << JsonValue(entry);
    if (IsContainer(entry)) open.push_back({entry.has_list_value()});
  }
  close_to(0);
  std::cout << (config.entries().empty() ? "{}\n" : "\n");
}

std::string PlainValue(const Entry& entry) {
  switch (entry.value_case()) {
    case Entry::kFloatValue:
      return FloatText(entry.float_value());
    case Entry::kStringValue:
      return "\"" + absl::Utf8SafeCEscape(entry.string_value()) + "\"";
    case Entry::kBytesValue:
      return "b\"" + absl::CHexEscape(entry.bytes_value()) + "\"";
    case Entry::kOpaqueValue:
      return "<" + entry.opaque_value() + ">";
    case Entry::kMapValue:
      return entry.map_value().class_name() + "{}";
    case Entry::kListValue:
      return entry.list_value().class_name() + "[]";
    default:
      return JsonValue(entry);
  }
}

// A line for each value that has no items.
void PrintPaths(const v1::GetConfigResponse& config) {
  const auto& entries = config.entries();
  if (entries.empty() || (entries.size() == 1 && IsContainer(entries[0]))) {
    std::cerr << "There are no values other than tensors.\n";
    return;
  }
  for (int i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    if (i + 1 < entries.size() && entries[i + 1].depth() > entry.depth()) {
      continue;
    }
    if (entry.depth() > 0) std::cout << Printable(entry.path()) << " = ";
    std::cout << Printable(PlainValue(entry)) << '\n';
  }
}

class ConfigCommand : public Command {
 public:
  Options DeclareOptions() override {
    return {ModelArgument(model_),
            Text("--top-level-key", "KEY", key_, "Show only this entry")};
  }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const v1::GetConfigResponse config,
        invocation.client.GetConfig(model_, key_, invocation.call));
    if (invocation.json) {
      PrintNested(config);
    } else {
      PrintPaths(config);
    }
    return absl::OkStatus();
  }

 private:
  std::string model_;
  std::string key_;
};

}  // namespace

std::unique_ptr<Command> MakeConfigCommand() {
  return std::make_unique<ConfigCommand>();
}

}  // namespace loadstone::cli
