// Random chains of operations, compared with a model that moves each element.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "core/tensor/fill.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/dispatch_targets.h"
#include "tests/tensor/recording_file.h"

namespace loadstone {
namespace {

constexpr DataType kUnsignedTypes[] = {DATA_TYPE_U2,  DATA_TYPE_U4,
                                       DATA_TYPE_U8,  DATA_TYPE_U16,
                                       DATA_TYPE_U32, DATA_TYPE_U64};

// A lazy tensor and the bits of its elements; both halves of a C128 have them.
struct Pair {
  LazyTensor tensor;
  std::vector<uint64_t> elements;
};

std::string Pack(const std::vector<uint64_t>& elements, DataType type) {
  const size_t bits = BitWidth(type);
  std::string bytes((elements.size() * bits + 7) / 8, '\0');
  char* out = bytes.data();
  size_t at = 0;
  for (const uint64_t element : elements) {
    const size_t step = bits < 8 ? 1 : 8;
    for (size_t bit = 0; bit < bits; bit += step, at += step) {
      out[at / 8] |= (element >> bit % 64 & ((1 << step) - 1)) << at % 8;
    }
  }
  return bytes;
}

std::vector<int64_t> StridesOf(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;)
    strides[i - 1] = strides[i] * shape[i];
  return strides;
}

// `made` claims to be this window on `source`.
Pair Windowed(const Pair& source, const LazyTensor& made, const Shape& shape,
              const std::vector<int64_t>& strides, int64_t offset) {
  EXPECT_EQ(made.shape(), shape);
  Pair result{made, std::vector<uint64_t>(made.element_count())};
  for (size_t i = 0; i < result.elements.size(); ++i) {
    int64_t index = offset;
    int64_t rest = i;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      index += rest % shape[axis] * strides[axis];
    }
    result.elements[i] = source.elements.at(index);
  }
  return result;
}

class Chains {
 public:
  Chains(uint64_t seed, int64_t most_elements)
      : random_(seed), most_elements_(most_elements) {}

  void CheckOne() {
    constexpr DataType kOthers[] = {DATA_TYPE_F6_E2M3, DATA_TYPE_C128};
    const DataType type =
        Below(5) == 0 ? kOthers[Below(2)] : kUnsignedTypes[Below(6)];
    int64_t count = 1;
    for (int64_t factor = 1; count * factor <= most_elements_;
         factor = 2 + Below(6)) {
      count *= factor;
    }
    Pair pair = Stored(type, Factorize(count));
    for (int steps = Below(9); steps > 0; --steps) pair = Step(pair);

    const std::string expected = Pack(pair.elements, pair.tensor.dtype());
    ASSERT_OK_AND_ASSIGN(const std::string whole, FillString(pair.tensor, {}));
    ASSERT_TRUE(whole == expected);
    ASSERT_TRUE(Borrow(pair.tensor).value_or(expected) == expected);
    for (int i = 0; i < 4; ++i) {
      const size_t offset = Below(expected.size() + 1);
      const size_t size = Below(expected.size() - offset + 1);
      std::string part(size + 2, '!');
      ASSERT_OK(Fill(pair.tensor, offset, {&part[1], size}, {}));
      ASSERT_TRUE(part == "!" + expected.substr(offset, size) + "!")
          << size << " bytes at " << offset;
    }
  }

 private:
  int64_t Below(int64_t bound) { return random_() % bound; }

  Shape Factorize(int64_t count) {
    if (count == 0) return {Below(3), 0};
    Shape shape(1 + Below(4), 1);
    for (int64_t prime = 2; count > 1; ++prime) {
      for (; count % prime == 0; count /= prime) {
        shape[Below(shape.size())] *= prime;
      }
    }
    return shape;
  }

  Pair Stored(DataType type, const Shape& shape) {
    std::vector<uint64_t> elements(*ElementCount(shape));
    const int bits = std::min(BitWidth(type), 64);
    for (uint64_t& element : elements) element = random_() >> (64 - bits);
    const std::string padding(Below(4), '?');
    const std::string bytes = padding + Pack(elements, type);
    const FilePtr file = Below(3) == 0 ? MakeMemoryFile("memory", bytes)
                                       : std::make_shared<RecordingFile>(bytes);
    return {LazyTensor::Stored(file, padding.size(), type, shape).value(),
            elements};
  }

  Pair Step(const Pair& pair) {
    switch (Below(9)) {
      case 0:
        return Strided(pair);
      case 1:
      case 2:
        return Permuted(pair);
      case 3:
      case 4:
        return {pair.tensor.Reshape(Factorize(pair.elements.size())).value(),
                pair.elements};
      case 5:
        return Sliced(pair, Below(pair.tensor.rank()));
      case 6:
        return Converted(pair);
      default:
        return pair.elements.size() > most_elements_ ? pair : Joined(pair);
    }
  }

  Pair Strided(const Pair& pair) {
    if (pair.elements.empty()) return pair;
    const Shape shape = Factorize(1 + Below(pair.elements.size()));
    std::vector<int64_t> strides;
    int64_t room = pair.elements.size() - 1;
    for (const int64_t extent : shape) {
      strides.push_back(Below(1 + room / std::max<int64_t>(extent - 1, 1)));
      room -= (extent - 1) * strides.back();
    }
    const int64_t offset = Below(room + 1);
    return Windowed(pair, pair.tensor.Strided(shape, strides, offset).value(),
                    shape, strides, offset);
  }

  Pair Permuted(const Pair& pair) {
    std::vector<int> axes(pair.tensor.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random_);
    Shape shape;
    std::vector<int64_t> strides;
    for (const int axis : axes) {
      shape.push_back(pair.tensor.shape()[axis]);
      strides.push_back(StridesOf(pair.tensor.shape())[axis]);
    }
    return Windowed(pair, pair.tensor.Permute(axes).value(), shape, strides, 0);
  }

  Pair Sliced(const Pair& pair, int axis) {
    Shape shape = pair.tensor.shape();
    const std::vector<int64_t> strides = StridesOf(shape);
    const int64_t start = Below(shape[axis] / 2 + 1);
    const int64_t stop = shape[axis] - Below((shape[axis] - start) / 2 + 1);
    shape[axis] = Below(30) == 0 ? 0 : stop - start;
    return Windowed(pair,
                    pair.tensor.Slice(axis, start, start + shape[axis]).value(),
                    shape, strides, start * strides[axis]);
  }

  Pair Converted(Pair pair) {
    if (KindOf(pair.tensor.dtype()) != TypeKind::kUnsigned) return pair;
    const int bits = BitWidth(pair.tensor.dtype());
    if (bits > 8 && Below(3) == 0) {
      for (uint64_t& e : pair.elements) e = __builtin_bswap64(e) >> (64 - bits);
      return {pair.tensor.ByteSwapped().value(), pair.elements};
    }
    const DataType type = kUnsignedTypes[Below(6)];
    for (const uint64_t element : pair.elements) {
      if (element >> (BitWidth(type) - 1) > 1) return pair;
    }
    return {pair.tensor.Cast(type).value(), pair.elements};
  }

  Pair Joined(const Pair& pair) {
    const Shape& shape = pair.tensor.shape();
    const int axis = Below(shape.size());
    std::vector<Pair> parts = {pair};
    for (int others = 1 + Below(2); others > 0; --others) {
      parts.push_back(Sliced(
          Below(2) == 0 ? pair : Stored(pair.tensor.dtype(), shape), axis));
    }
    std::shuffle(parts.begin(), parts.end(), random_);
    const int64_t rows = *ElementCount(absl::MakeSpan(shape).first(axis));
    std::vector<uint64_t> elements;
    for (int64_t row = 0; row < rows; ++row) {
      for (const Pair& part : parts) {
        const int64_t length = part.elements.size() / rows;
        const auto start = part.elements.begin() + row * length;
        elements.insert(elements.end(), start, start + length);
      }
    }
    std::vector<LazyTensor> tensors;
    tensors.reserve(parts.size());
    for (const Pair& part : parts) tensors.push_back(part.tensor);
    return {LazyTensor::Concat(tensors, axis).value(), elements};
  }

  std::mt19937_64 random_;
  const int64_t most_elements_;
};

TEST(FillPropertyTest, RandomChainsMatchTheModel) {
  const struct {
    int64_t most_elements;
    int chains;
  } sizes[] = {{60, 600}, {1'000, 300}, {20'000, 30}, {400'000, 3}};
  uint64_t seed = 0;
  ForEachDispatchTarget([&] {
    for (const auto& size : sizes) {
      for (int i = 0; i < size.chains && !HasFailure(); ++i) {
        SCOPED_TRACE(absl::StrCat("seed ", ++seed));
        Chains(seed, size.most_elements).CheckOne();
      }
    }
  });
}

// Large enough for several tiles, with ragged edges, at every width.
TEST(FillPropertyTest, TransposesEveryWidthOnEveryTarget) {
  const Shape shape = {261, 1100};
  std::mt19937_64 random(1);
  Pair source{*LazyTensor::FromBytes("", DATA_TYPE_U8, {0}),
              std::vector<uint64_t>(shape[0] * shape[1])};
  for (uint64_t& element : source.elements) element = random() >> 56;
  const auto file =
      std::make_shared<RecordingFile>(Pack(source.elements, DATA_TYPE_U8));
  source.tensor = LazyTensor::Stored(file, 0, DATA_TYPE_U8, shape).value();
  const Pair transposed =
      Windowed(source, source.tensor.Permute({1, 0}).value(),
               {shape[1], shape[0]}, {1, shape[1]}, 0);
  for (const DataType type :
       {DATA_TYPE_U8, DATA_TYPE_U16, DATA_TYPE_U32, DATA_TYPE_U64}) {
    const std::string expected = Pack(transposed.elements, type);
    const LazyTensor cast = transposed.tensor.Cast(type).value();
    ForEachDispatchTarget([&] {
      EXPECT_TRUE(FillString(cast, {}).value() == expected)
          << DataTypeName(type);
    });
  }
}

// A large, aligned output is written past the cache.
TEST(FillPropertyTest, TransposesIntoLargeAlignedMemory) {
  constexpr int64_t kRows = 1040;
  constexpr int64_t kColumns = 1100;
  std::string bytes(kRows * kColumns * sizeof(uint32_t), '\0');
  auto* numbers = reinterpret_cast<uint32_t*>(bytes.data());
  std::iota(numbers, numbers + kRows * kColumns, 0);
  const LazyTensor transposed =
      *LazyTensor::FromBytes(bytes, DATA_TYPE_U32, {kRows, kColumns})
           ->Permute({1, 0});
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    numbers[i] = i % kRows * kColumns + i / kRows;
  }
  ForEachDispatchTarget([&] {
    std::string memory(bytes.size() + 64, '\0');
    char* out = &memory[-reinterpret_cast<uintptr_t>(memory.data()) % 64];
    ASSERT_OK(Fill(transposed, 0, {out, bytes.size()}, {}));
    EXPECT_TRUE(absl::string_view(out, bytes.size()) == bytes);
  });
}

}  // namespace
}  // namespace loadstone
