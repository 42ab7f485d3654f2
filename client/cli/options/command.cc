#include "client/cli/options/command.h"

#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {

Option Switch(std::string names, bool& target, std::string help) {
  return {std::move(names), "", std::move(help), [&target](const std::string&) {
            target = true;
            return absl::OkStatus();
          }};
}

Option Text(std::string names, std::string value_name, std::string& target,
            std::string help, Option::Count count) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& value) {
            target = value;
            return absl::OkStatus();
          },
          count};
}

Option Number(std::string names, std::string value_name, int& target,
              std::string help) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& value) {
            if (absl::SimpleAtoi(value, &target) && target >= 0) {
              return absl::OkStatus();
            }
            return Error(reason::kInvalidRequest, Quote(value),
                         " is not a whole number from 0 to 2147483647");
          }};
}

Option ModelArgument(std::string& target, std::string name) {
  Option option =
      Text(std::move(name), "", target,
           "A path (under the server's roots, or local), sha256:..., "
           "bundle:..., hf://... or s3://...",
           Option::Count::kRequired);
  option.names_model = true;
  return option;
}

void AddGroup(Options& options, const std::string& group, Options more) {
  for (Option& option : more) {
    option.group = group;
    options.push_back(std::move(option));
  }
}

}  // namespace loadstone::cli
