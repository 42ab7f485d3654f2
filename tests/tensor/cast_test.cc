#include <cstdint>
#include <cstring>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "core/base/digest.h"
#include "core/tensor/conversion.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/dispatch_targets.h"

namespace loadstone {
namespace {

constexpr absl::string_view kOracle = "tests/tensor/cast_oracle/";

// A line of digests.txt; make_cast_oracle.py describes it.
struct Case {
  std::string line;
  Conversion cast;
  std::string digest;
  std::vector<size_t> edges;
};

std::vector<Case> ReadCases() {
  std::vector<Case> cases;
  std::istringstream lines(ReadFile(absl::StrCat(kOracle, "digests.txt")));
  for (Case c; std::getline(lines, c.line); c.edges.clear()) {
    std::istringstream words(c.line);
    std::string from;
    std::string to;
    words >> from >> to >> c.digest;
    c.cast = {Conversion::Kind::kCast, ParseDataType(from).value(),
              ParseDataType(to).value()};
    for (size_t edge = 0; words >> edge;) c.edges.push_back(edge);
    cases.push_back(c);
  }
  EXPECT_EQ(cases.size(), 25 * 24);
  return cases;
}

std::string InputsOf(DataType type) {
  if (BitWidth(type) > 16) {
    return ReadFile(absl::StrCat(kOracle, DataTypeName(type), ".bin"));
  }
  std::string bytes;
  const size_t width = UnpackedWidth(type);
  for (int pattern = 0; pattern < 1 << BitWidth(type); ++pattern) {
    bytes.append(reinterpret_cast<const char*>(&pattern), width);
  }
  return bytes;
}

void SetNansToOnes(DataType type, std::string& bytes) {
  const std::map<DataType, uint64_t> largest_numbers = {
      {DATA_TYPE_F8_E4M3, 0x7e},   {DATA_TYPE_F8_E5M2, 0x7c},
      {DATA_TYPE_F16, 0x7c00},     {DATA_TYPE_BF16, 0x7f80},
      {DATA_TYPE_F32, 0x7f800000}, {DATA_TYPE_F64, 0x7ff0000000000000}};
  if (!largest_numbers.contains(type)) return;
  const uint64_t largest = largest_numbers.at(type);
  const size_t width = UnpackedWidth(type);
  const uint64_t magnitude = ~uint64_t{0} >> (65 - 8 * width);
  const char* end = bytes.data() + bytes.size();
  for (char* element = bytes.data(); element < end; element += width) {
    uint64_t pattern = 0;
    std::memcpy(&pattern, element, width);
    if ((pattern & magnitude) > largest) std::memset(element, 0xff, width);
  }
}

TEST(CastTest, GivesWhatTorchGivesOnEveryTarget) {
  for (const Case& c : ReadCases()) {
    SCOPED_TRACE(c.line);
    // Neither buffer is aligned.
    const std::string in = " " + InputsOf(c.cast.from);
    ForEachDispatchTarget([&] {
      std::string results;
      for (size_t i = 0; i < c.edges.size(); i += 2) {
        const size_t count = c.edges[i + 1] - c.edges[i];
        std::string out(1 + count * UnpackedWidth(c.cast.to), ' ');
        ASSERT_OK(Convert({c.cast},
                          &in[1 + c.edges[i] * UnpackedWidth(c.cast.from)],
                          &out[1], count));
        results.append(out, 1);
      }
      SetNansToOnes(c.cast.to, results);
      EXPECT_EQ(Sha256Hex(results).substr(0, 16), c.digest);
    });
  }
}

TEST(CastTest, RefusesEveryValueThatHasNoResult) {
  for (Case& c : ReadCases()) {
    const std::string in = InputsOf(c.cast.from);
    const size_t width = UnpackedWidth(c.cast.from);
    c.edges.insert(c.edges.begin(), 0);
    c.edges.push_back(in.size() / width);
    for (size_t gap = 0; gap < c.edges.size(); gap += 2) {
      for (size_t i = c.edges[gap]; i < c.edges[gap + 1]; ++i) {
        char out[8];
        ASSERT_TRUE(
            absl::IsOutOfRange(Convert({c.cast}, &in[i * width], out, 1)))
            << c.line << ": input " << i;
      }
    }
  }
}

}  // namespace
}  // namespace loadstone
