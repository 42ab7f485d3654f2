#ifndef LOADSTONE_CORE_TENSOR_RECIPE_H_
#define LOADSTONE_CORE_TENSOR_RECIPE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "core/io/byte_file.h"
#include "core/tensor/box.h"
#include "core/tensor/conversion.h"
#include "core/tensor/data_type.h"
#include "core/tensor/shape.h"

namespace loadstone {

class Computation;
class Recipe;
using RecipePtr = std::shared_ptr<const Recipe>;

// How to make a flat run of elements. Recipes share their sources, so they form
// a graph with no cycles. The factories simplify as they build, in time that
// does not depend on how large that graph is, and trust their arguments:
// LazyTensor checks them.
class Recipe {
 public:
  // Elements that lie packed in a file, from the byte at `offset` on.
  struct Stored {
    // Null if there are no elements.
    FilePtr file;
    uint64_t offset = 0;
  };
  // A selection of the source's elements: a slice, transpose or broadcast.
  struct Strided {
    RecipePtr source;
    // Copies the selected elements to a dense, row-major output.
    Box box;
  };
  // The source's elements, each changed by itself, as by a cast.
  struct Converted {
    RecipePtr source;
    Conversion conversion;
  };
  // Rows of `row_length` elements, each made of one row of every part, in
  // order.
  struct Join {
    struct Part {
      RecipePtr source;
      // Its place within a row.
      int64_t start;
      int64_t length;
    };
    int64_t row_length;
    std::shared_ptr<const std::vector<Part>> parts;
  };
  // Elements that are worked out from other tensors. Selections and
  // conversions stop here, as they do at stored bytes.
  struct Computed {
    std::shared_ptr<const Computation> computation;
    // A Stored recipe whose file computes what is read from it.
    RecipePtr result;
  };
  using Node = std::variant<Stored, Strided, Converted, Join, Computed>;

  static Recipe Empty(DataType dtype) { return {dtype, 0, Stored{}}; }
  // `box` comes from Box::Packing().
  static Recipe MakeStrided(const RecipePtr& source, Box box);
  static Recipe MakeConverted(RecipePtr source, Conversion conversion);
  // Each source is not empty and has `rows` rows.
  static Recipe MakeJoin(absl::Span<const RecipePtr> sources, int64_t rows);
  // The computation has elements.
  static Recipe MakeComputed(std::shared_ptr<const Computation> computation);

  Recipe(DataType dtype, int64_t element_count, Node node);

  DataType dtype() const { return dtype_; }
  int64_t element_count() const { return element_count_; }
  // Calls the one of `handlers` that takes this recipe's kind of node. Code
  // that walks a recipe uses this, with a handler for each kind and no `auto`
  // one, so that a new kind does not compile until every walk handles it.
  template <typename... Handlers>
  decltype(auto) Visit(Handlers... handlers) const {
    struct Overloads : Handlers... {
      using Handlers::operator()...;
    };
    return std::visit(Overloads{std::move(handlers)...}, node_);
  }
  // The node if it is a T, or null. For shortcuts that suit one kind.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&node_);
  }
  // The length of the longest path to stored bytes. A computation takes more
  // stack and scratch memory than the other nodes, and counts as several.
  int depth() const { return depth_; }
  // Roughly how many operations the costliest element takes; 0 if none is
  // computed.
  int64_t cost() const { return cost_; }
  // The distance in this recipe's output between elements that are adjacent in
  // the file, such as a transposed matrix's row length. 0 if they stay
  // adjacent.
  int64_t spread() const { return spread_; }
  // Whether any of the files that it reads is remote.
  bool is_remote() const { return is_remote_; }

  // Equal recipes make the same elements in the same way; shapes do not count.
  bool operator==(const Recipe& other) const;
  size_t hash() const { return hash_; }

  // Kept here for LazyTensor, so that a tensor costs one allocation.
  const Shape& shape() const { return shape_; }
  void set_shape(Shape shape) { shape_ = std::move(shape); }

 private:
  DataType dtype_;
  int depth_ = 0;
  bool is_remote_ = false;
  int64_t element_count_;
  int64_t spread_ = 0;
  int64_t cost_ = 0;
  size_t hash_ = 0;
  Node node_;
  Shape shape_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_RECIPE_H_
