#include "core/folder/config_rewrite.h"

#include <string>

#include "gtest/gtest.h"

namespace loadstone {
namespace {

std::string AsBf16(absl::string_view config) {
  return SetConfigType(config, DATA_TYPE_BF16);
}

TEST(SetConfigType, ChangesNothingButTheTypes) {
  EXPECT_EQ(AsBf16("\xEF\xBB\xBF{\r\n\"dtype\" :\t\"float32\",\"a\":NaN}"),
            "\xEF\xBB\xBF{\r\n\"dtype\" :\t\"bfloat16\",\"a\":NaN}");
}

TEST(SetConfigType, ReachesNestedConfigsButNoQuantisation) {
  EXPECT_EQ(AsBf16(R"({"quantization_config":{"a":[{"dtype":"float16"}]},)"
                   R"("text":{"torch_dtype":"float16"}})"),
            R"({"quantization_config":{"a":[{"dtype":"float16"}]},)"
            R"("text":{"torch_dtype":"bfloat16"}})");
}

TEST(SetConfigType, LeavesWhatOnlyLooksLikeAType) {
  for (const absl::string_view config : {
           R"({"note":"\"dtype\":\"float32\"","path":"\\"})",
           R"({"names":["dtype","float32"]})",
           R"({"dtype":"int64","nested":{"dtype":null}})",
           R"({"cache_dtype":"float32"})",
       }) {
    EXPECT_EQ(AsBf16(config), config);
  }
}

TEST(SetConfigType, GivesATransformersConfigBothKeys) {
  EXPECT_EQ(
      AsBf16(R"({"model_type":"a","dtype":null})"),
      "{\n  "
      R"("torch_dtype": "bfloat16","model_type":"a","dtype":"bfloat16"})");
}

TEST(AppendConfigField, AddsACommaOnlyAfterAnotherField) {
  EXPECT_EQ(AppendConfigField("{\"a\": {}\r\n}\r\n", "b", "[1]"),
            "{\"a\": {},\n  \"b\": [1]\n}\n");
  EXPECT_EQ(AppendConfigField("{ }", "b", "1"), "{\n  \"b\": 1\n}\n");
  EXPECT_EQ(AppendConfigField("[]", "b", "1"), "[]");
}

TEST(SetConfigType, PassesOnTextThatIsNoJson) {
  for (const absl::string_view config : {"", "}}]", "\"open\\", ":::"})
    EXPECT_EQ(AsBf16(config), config);
}

TEST(WithoutQuantizationTest, LeavesValidJson) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"quantization_config": {"a": {"b": "}"}}, "x": NaN})",
       R"({ "x": NaN})"},
      {R"({"x": 1, "quantization": {}, "quantization_config": {}})",
       R"({"x": 1})"},
      {R"({"text_config": {"compression_config" : {}}, "x": 1})",
       R"({"text_config": {}, "x": 1})"},
      {R"({"task": "quantization", "quantization": 8})",
       R"({"task": "quantization", "quantization": 8})"},
  };
  for (const auto& [config, wanted] : cases) {
    EXPECT_EQ(WithoutQuantization(config), wanted);
  }
}

}  // namespace
}  // namespace loadstone
