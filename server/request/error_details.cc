#include "server/request/error_details.h"

#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

// How much the message may add to the trailers. The unit is a third of a byte,
// because base64 makes four thirds of a byte of each byte.
constexpr size_t kMessageBudget = 3 * 3500;

// A message travels twice: percent-encoded, and in base64 within the details.
size_t Cost(char byte) {
  const bool plain = byte >= ' ' && byte <= '~' && byte != '%';
  return (plain ? 3 : 9) + 4;
}

// How many bytes of [begin, end) fit in `budget`.
template <typename Iterator>
size_t CountFitting(Iterator begin, Iterator end, size_t budget) {
  size_t count = 0;
  for (; begin != end && Cost(*begin) <= budget; ++begin, ++count)
    budget -= Cost(*begin);
  return count;
}

std::string FitMessage(absl::string_view raw) {
  std::string text =
      absl::StrJoin(absl::StrSplit(raw, '\n'), "\n",
                    [](std::string* out, absl::string_view line) {
                      *out += Printable(line);
                    });
  if (CountFitting(text.begin(), text.end(), kMessageBudget) == text.size())
    return text;
  const size_t head =
      CountFitting(text.begin(), text.end(), kMessageBudget * 3 / 4);
  size_t tail = text.size() -
                CountFitting(text.rbegin(), text.rend(), kMessageBudget / 4);
  while ((text[tail] & 0xC0) == 0x80) ++tail;
  return Abbreviate(text, head) + text.substr(tail);
}

}  // namespace

google::rpc::Status ErrorDetails(const absl::Status& status) {
  google::rpc::ErrorInfo info;
  info.set_domain("loadstone");
  info.set_reason(ReasonOf(status));
  if (info.reason().empty()) info.set_reason(reason::kInternalError.name);
  google::rpc::Status details;
  details.set_code(status.raw_code());
  details.set_message(FitMessage(status.message()));
  details.add_details()->PackFrom(info);
  return details;
}

}  // namespace loadstone
