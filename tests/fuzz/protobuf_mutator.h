#ifndef LOADSTONE_TESTS_FUZZ_PROTOBUF_MUTATOR_H_
#define LOADSTONE_TESTS_FUZZ_PROTOBUF_MUTATOR_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "google/protobuf/unknown_field_set.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace loadstone {

// Changes one field of a message of any type, and keeps the lengths around it
// right. Most changes of mere bytes would get no further than the reader.
class ProtobufMutator {
 public:
  explicit ProtobufMutator(unsigned seed) : random_(seed) {}

  void Mutate(std::string& message) {
    CollectWords(message, 0);
    if (Below(8) == 0) return MutateBytes(message);
    MutateField(message, 0);
  }

 private:
  using Field = google::protobuf::UnknownField;
  using Fields = google::protobuf::UnknownFieldSet;

  static constexpr int kMaxDepth = 16;

  static bool IsWord(const std::string& bytes) {
    return !bytes.empty() && absl::c_all_of(bytes, absl::ascii_isgraph);
  }

  size_t Below(size_t count) { return random_() % count; }

  void CollectWords(const std::string& message, int depth) {
    Fields fields;
    if (depth > kMaxDepth || !fields.ParseFromString(message)) return;
    for (int i = 0; i < fields.field_count(); ++i) {
      const Field& field = fields.field(i);
      if (field.type() != Field::TYPE_LENGTH_DELIMITED) continue;
      if (IsWord(field.length_delimited())) {
        words_[field.number()].push_back(field.length_delimited());
      } else {
        CollectWords(field.length_delimited(), depth + 1);
      }
    }
  }

  void MutateBytes(std::string& bytes) {
    const size_t size = bytes.size();
    // Raw data is of use only at its own length.
    bytes.resize(size > 0 && Below(2) == 0 ? size : size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()),
                                  size, bytes.size()));
  }

  // A longer field has more in it to change.
  int Choose(const Fields& fields) {
    std::vector<double> weights;
    for (int i = 0; i < fields.field_count(); ++i) {
      const Field& field = fields.field(i);
      weights.push_back(
          field.type() == Field::TYPE_LENGTH_DELIMITED
              ? 8.0 + static_cast<double>(field.length_delimited().size())
              : 8.0);
    }
    return std::discrete_distribution<int>(weights.begin(),
                                           weights.end())(random_);
  }

  void MutateField(std::string& message, int depth) {
    constexpr int64_t kNumbers[] = {0,
                                    1,
                                    2,
                                    3,
                                    4,
                                    5,
                                    6,
                                    7,
                                    9,
                                    10,
                                    11,
                                    13,
                                    16,
                                    21,
                                    64,
                                    -1,
                                    -2,
                                    INT32_MAX,
                                    int64_t{1} << 32,
                                    INT64_MAX,
                                    INT64_MIN};
    Fields fields;
    if (depth > kMaxDepth || !fields.ParseFromString(message) ||
        fields.empty()) {
      return MutateBytes(message);
    }
    const int index = Choose(fields);
    Field& field = *fields.mutable_field(index);
    const bool is_bytes = field.type() == Field::TYPE_LENGTH_DELIMITED;
    if (depth > 0 && Below(8) == 0) {
      fields.DeleteSubrange(index, 1);
    } else if (depth > 0 && is_bytes && Below(10) == 0) {
      fields.AddLengthDelimited(field.number(),
                                std::string(field.length_delimited()));
    } else if (field.type() == Field::TYPE_VARINT) {
      field.set_varint(kNumbers[Below(std::size(kNumbers))]);
    } else if (!is_bytes) {
      return MutateBytes(message);
    } else if (!IsWord(field.length_delimited())) {
      MutateField(*field.mutable_length_delimited(), depth + 1);
    } else if (const auto& words = words_[field.number()];
               !words.empty() && Below(4) > 0) {
      // This rewires a node, or gives it another's operator or scope.
      field.set_length_delimited(words[Below(words.size())]);
    } else {
      MutateBytes(*field.mutable_length_delimited());
    }
    fields.SerializeToString(&message);
  }

  std::mt19937 random_;
  // The message's strings, by the numbers of their fields.
  std::map<int, std::vector<std::string>> words_;
};

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_FUZZ_PROTOBUF_MUTATOR_H_
