#include "core/remote/s3/xml.h"

#include <expat.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace loadstone {

std::vector<XmlElement> ParseXml(absl::string_view document) {
  struct State {
    std::vector<XmlElement> elements;
    std::string text;
  } state;
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  XML_SetUserData(parser.get(), &state);
  XML_SetElementHandler(
      parser.get(),
      [](void* data, const char*, const char**) {
        static_cast<State*>(data)->text.clear();
      },
      [](void* data, const char* name) {
        State& self = *static_cast<State*>(data);
        self.elements.push_back({name, std::exchange(self.text, "")});
      });
  XML_SetCharacterDataHandler(
      parser.get(), [](void* data, const char* text, int length) {
        static_cast<State*>(data)->text.append(text, length);
      });
  // S3 sends white space to keep a slow answer's connection alive.
  document = absl::StripLeadingAsciiWhitespace(document);
  if (XML_Parse(parser.get(), document.data(), document.size(), XML_TRUE) !=
      XML_STATUS_OK) {
    return {};
  }
  return std::move(state.elements);
}

std::string TextOf(const std::vector<XmlElement>& elements,
                   absl::string_view name) {
  for (const XmlElement& element : elements) {
    if (element.name == name) return element.text;
  }
  return "";
}

std::string DescribeAwsError(int status,
                             const std::vector<XmlElement>& elements) {
  const std::string code = TextOf(elements, "Code");
  // Quote() would cut off the end, which says which policy denied the request.
  const std::string message =
      Abbreviate(Printable(TextOf(elements, "Message")), 500);
  return absl::StrCat("HTTP ", status, code.empty() ? "" : " " + Quote(code),
                      message.empty() ? "" : ": ", message);
}

}  // namespace loadstone
