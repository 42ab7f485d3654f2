#ifndef LOADSTONE_CORE_REMOTE_S3_XML_H_
#define LOADSTONE_CORE_REMOTE_S3_XML_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace loadstone {

struct XmlElement {
  std::string name;
  // Meaningful only for an element without children.
  std::string text;
};

// The elements of an answer from AWS, in the order in which they end. Empty if
// the document is malformed or cut short.
std::vector<XmlElement> ParseXml(absl::string_view document);

// The text of the first element with that name, or empty.
std::string TextOf(const std::vector<XmlElement>& elements,
                   absl::string_view name);

// "HTTP 403 'AccessDenied': MESSAGE", with as much as an error's `elements`
// hold.
std::string DescribeAwsError(int status,
                             const std::vector<XmlElement>& elements);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_S3_XML_H_
