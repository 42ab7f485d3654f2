#include "client/cli/options/shard_option.h"

#include <string>

#include "CLI/Error.hpp"
#include "CLI/Validators.hpp"
#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {

Option ShardSizeOption(uint64_t& bytes) {
  return {"--max-shard-size", "SIZE",
          "The most tensor data in one of a folder's shards, such as 2GB "
          "(default: the server's choice)",
          [&bytes](const std::string& value) {
            std::string digits = value;
            try {
              // Rewrites its argument in bytes.
              CLI::AsSizeValue(/*kb_is_1000=*/true)(digits);
            } catch (const CLI::ValidationError&) {
              digits.clear();
            }
            if (absl::SimpleAtoi(digits, &bytes) && bytes > 0 &&
                bytes <= INT64_MAX) {
              return absl::OkStatus();
            }
            return Error(reason::kInvalidRequest, Quote(value),
                         " is not a size; write a whole number above zero and "
                         "any unit, such as 500MB or 2GiB");
          }};
}

}  // namespace loadstone::cli
