#ifndef LOADSTONE_CORE_TENSOR_SCATTERED_READS_H_
#define LOADSTONE_CORE_TENSOR_SCATTERED_READS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/tensor/box.h"
#include "core/tensor/conversion.h"
#include "core/tensor/recipe.h"

namespace loadstone {

// Collects single elements from many boxes, and reads them in file order.
//
// A chain of permutes and reshapes whose extents share no factor ends as a
// great many boxes, each with a few elements that lie far apart. Box by box
// that is one read for each element. But together they cover the file densely,
// so once they are sorted, neighbours share their reads.
class ScatteredReads {
 public:
  explicit ScatteredReads(const Context& context) : context_(context) {}

  // As Gatherer::Gather(), for elements of whole bytes.
  absl::Status Add(const Recipe& recipe, const Box& box,
                   absl::Span<const Conversion> chain, char* out);
  absl::Status Flush();

 private:
  struct Element {
    uint64_t offset;  // In the file.
    char* place;
  };
  // Elements of one file that have one type and one chain of conversions.
  struct Group {
    const ByteFile* file;
    DataType dtype;
    std::vector<Conversion> chain;
    std::vector<Element> elements;
  };

  absl::Status Read(Group& group) const;

  const Context& context_;
  std::vector<Group> groups_;
  size_t count_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_SCATTERED_READS_H_
