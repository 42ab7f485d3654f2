#include "core/graph/ir/schema.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace loadstone::graph {
namespace {

// A row is "domain;operator;since;inputs;outputs;attributes". An attribute is
// "name:kind", followed by "!" if it is required or by "=" and its default.
constexpr const char* kRows[] = {
#include "core/graph/ir/schemas.inc"
};

// Both are in the order of Attribute::Data's alternatives.
constexpr absl::string_view kKindLetters = "ifstgpIFS";
constexpr std::array<const char*, std::variant_size_v<Attribute::Data>>
    kKindNames = {
        "an integer",
        "a float",
        "a string",
        "a tensor",
        "a graph",
        "a type",
        "a list of integers",
        "a list of floats",
        "a list of strings",
        "a list of tensors",
        "a list of graphs",
        "a list of types",
        "a reference to a function's attribute",
};

constexpr int kNewestMlOpset = 5;

int64_t ParseInt(absl::string_view text) {
  int64_t value = 0;
  return absl::SimpleAtoi(text, &value) ? value : 0;
}

Attribute::Data ParseDefault(char kind, absl::string_view text) {
  if (kind == 'i') return ParseInt(text);
  if (kind == 's') return std::string(text);
  if (kind == 'f') {
    float value = 0;
    return absl::SimpleAtof(text, &value) ? value : 0;
  }
  std::vector<std::string> items = absl::StrSplit(text, ',');
  if (kind == 'S') return items;
  std::vector<int64_t> numbers(items.size());
  std::transform(items.begin(), items.end(), numbers.begin(), ParseInt);
  return numbers;
}

Schema ParseSchema(absl::Span<const absl::string_view> row) {
  Schema schema{static_cast<int>(ParseInt(row[2])), {row[3]}, {row[4]}};
  for (const absl::string_view text :
       absl::StrSplit(row[5], ' ', absl::SkipEmpty())) {
    const absl::string_view name = text.substr(0, text.find(':'));
    const char kind = text[name.size() + 1];
    const absl::string_view rest = text.substr(name.size() + 2);
    schema.attributes.push_back({name, kKindLetters.find(kind), rest == "!"});
    if (!rest.empty() && rest[0] == '=') {
      schema.defaults.push_back(
          {std::string(name), ParseDefault(kind, rest.substr(1))});
    }
  }
  return schema;
}

// By domain and operator, oldest first.
using Table =
    absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>,
                        std::vector<Schema>>;

const Table& Schemas() {
  static const Table* const kTable = [] {
    auto* table = new Table;
    for (const char* text : kRows) {
      const std::vector<absl::string_view> row = absl::StrSplit(text, ';');
      std::vector<Schema>& versions = (*table)[{row[0], row[1]}];
      for (AttributeSpec& spec :
           versions.emplace_back(ParseSchema(row)).attributes) {
        spec.added_later = versions[0].FindAttribute(spec.name) == nullptr;
      }
    }
    return table;
  }();
  return *kTable;
}

template <typename T>
bool BothHold(const Attribute& a, const Attribute& b) {
  const T* first = std::get_if<T>(&a.data);
  const T* second = std::get_if<T>(&b.data);
  return first != nullptr && second != nullptr && *first == *second;
}

}  // namespace

bool Slots::IsRequired(size_t i) const {
  return letters[std::min(i, letters.size() - 1)] != 'o';
}

size_t Slots::min_count() const { return letters.find_last_of("R+") + 1; }

size_t Slots::max_count() const {
  return letters.find_first_of("+*") == absl::string_view::npos
             ? letters.size()
             : std::numeric_limits<size_t>::max();
}

const AttributeSpec* Schema::FindAttribute(absl::string_view name) const {
  for (const AttributeSpec& spec : attributes) {
    if (spec.name == name) return &spec;
  }
  return nullptr;
}

const Attribute* Schema::FindDefault(absl::string_view name) const {
  for (const Attribute& attribute : defaults) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

bool Schema::IsDefault(const Attribute& attribute) const {
  const Attribute* usual = FindDefault(attribute.name);
  return usual != nullptr &&
         (BothHold<int64_t>(attribute, *usual) ||
          BothHold<float>(attribute, *usual) ||
          BothHold<std::string>(attribute, *usual) ||
          BothHold<std::vector<int64_t>>(attribute, *usual) ||
          BothHold<std::vector<std::string>>(attribute, *usual));
}

const Schema* FindSchema(absl::string_view domain, absl::string_view op_type,
                         int opset) {
  const auto found = Schemas().find({domain, op_type});
  if (found == Schemas().end() || opset > NewestOpset(domain)) return nullptr;
  const Schema* newest = nullptr;
  for (const Schema& schema : found->second) {
    if (schema.since <= opset) newest = &schema;
  }
  return newest;
}

void MakeCurrent(Node& node) {
  node.current = true;
  // Other domains keep the file's version, whose changes were only additions.
  const Schema* schema =
      FindSchema(node.domain, node.op_type, node.effective_opset());
  node.schema = nullptr;
  for (const Attribute& attribute : schema->defaults) {
    if (!node.Has(attribute.name)) node.attributes.push_back(attribute);
  }
  node.schema = schema;
}

int NewestOpset(absl::string_view domain) {
  if (domain.empty()) return kNewestOpset;
  if (domain == "ai.onnx.ml") return kNewestMlOpset;
  return domain == "ai.onnx.preview" || domain == "ai.onnx.preview.training"
             ? 1
             : 0;
}

absl::string_view AttributeKindName(size_t kind) { return kKindNames[kind]; }

}  // namespace loadstone::graph
