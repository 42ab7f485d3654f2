#include "core/formats/gguf/tensor_types.h"

namespace loadstone::gguf {
namespace {

using Words = TensorType::Words;

constexpr TensorType kTensorTypes[] = {
    {0, "F32", 1, 4, DATA_TYPE_F32},
    {1, "F16", 1, 2, DATA_TYPE_F16},
    {2, "Q4_0", 32, 18, DATA_TYPE_U8, Words{0, 1}},
    {3, "Q4_1", 32, 20},
    {6, "Q5_0", 32, 22},
    {7, "Q5_1", 32, 24},
    {8, "Q8_0", 32, 34, DATA_TYPE_U8, Words{0, 1}},
    {.id = 9,
     .name = "Q8_1",
     .block_elements = 32,
     .block_bytes = 36,
     .undecoded = true,
     .contested = true},
    {10, "Q2_K", 256, 84},
    {11, "Q3_K", 256, 110},
    {12, "Q4_K", 256, 144, DATA_TYPE_U8, Words{0, 2}},
    {13, "Q5_K", 256, 176},
    {14, "Q6_K", 256, 210, DATA_TYPE_U8, Words{208, 1}},
    {15, "Q8_K", 256, 292},
    {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74},
    {18, "IQ3_XXS", 256, 98},
    {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18},
    {21, "IQ3_S", 256, 110},
    {22, "IQ2_S", 256, 82},
    {23, "IQ4_XS", 256, 136},
    {24, "I8", 1, 1, DATA_TYPE_I8},
    {25, "I16", 1, 2, DATA_TYPE_I16},
    {26, "I32", 1, 4, DATA_TYPE_I32},
    {27, "I64", 1, 8, DATA_TYPE_I64},
    {28, "F64", 1, 8, DATA_TYPE_F64},
    {29, "IQ1_M", 256, 56},
    {30, "BF16", 1, 2, DATA_TYPE_BF16},
    {34, "TQ1_0", 256, 54},
    {35, "TQ2_0", 256, 66},
    {39, "MXFP4", 32, 17, DATA_TYPE_U8, Words{}},
    {40, "NVFP4", 64, 36, DATA_TYPE_U8, Words{}},
    {.id = 41,
     .name = "Q1_0",
     .block_elements = 128,
     .block_bytes = 18,
     .contested = true},
    {.id = 42,
     .name = "Q2_0",
     .block_elements = 64,
     .block_bytes = 18,
     .undecoded = true,
     .contested = true},
    {.id = 43,
     .name = "F8_E4M3",
     .block_elements = 1,
     .block_bytes = 1,
     .dtype = DATA_TYPE_F8_E4M3,
     .undecoded = true,
     .contested = true},
};

}  // namespace

const TensorType* FindTensorType(uint32_t id) {
  for (const TensorType& type : kTensorTypes) {
    if (type.id == id) return &type;
  }
  return nullptr;
}

}  // namespace loadstone::gguf
