#include "client/cpp/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/cpp/errors.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/descriptor.h"

namespace loadstone::client {

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  constexpr size_t kMaxBytes = 64 << 20;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return FileError(errno, "open", path);
  std::string text;
  char block[1 << 14];
  while (const ssize_t count =
             TEMP_FAILURE_RETRY(read(file.get(), block, sizeof block))) {
    if (count < 0) return FileError(errno, "read", path);
    text.append(block, count);
    if (text.size() > kMaxBytes) {
      return Error(reason::kLimitExceeded, Quote(path),
                   " is over 64 MiB; is it the right file?");
    }
  }
  if (absl::StartsWith(text, "\xFF\xFE") ||
      absl::StartsWith(text, "\xFE\xFF")) {
    return Error(reason::kFileMalformed, Quote(path),
                 " is in UTF-16; save it as UTF-8");
  }
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

}  // namespace loadstone::client
