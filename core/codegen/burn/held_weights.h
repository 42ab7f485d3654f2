#ifndef LOADSTONE_CORE_CODEGEN_BURN_HELD_WEIGHTS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_HELD_WEIGHTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/codegen/burn/term.h"
#include "core/graph/ir/ir.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::burn {

class Translator;

// The fields of a crate for Burn 0.22 that hold constants, each in the type and
// form that it is computed with. Every form that an emitter passes through gets
// a field; those that no statement reads are left out of the crate. The forms
// of one constant have a bound on their size together, so that the weights file
// grows with the model's. Past it, `forward` converts the constant as it runs.
//
// A table that a Gather looks rows up in is an Embedding, and is held once: all
// that read it or its transpose, as a tied output layer does, read that field.
class HeldWeights {
 public:
  // Both must outlive this, and this the terms that it gives.
  HeldWeights(Translator& translator, const graph::Model& model);

  // A term for `tensor`, which is `constant` or was made from it.
  Term Hold(graph::ValueId constant, const LazyTensor& tensor);
  // Whether `form` of `constant` may be held, in which case it is counted.
  bool AdmitForm(graph::ValueId constant, const LazyTensor& form);

  // Layers that differ in a bias or a setting have a copy each of a weight that
  // they share. These bound all such copies together by the model's size.
  bool FitsAnotherLayer(const LazyTensor& weight) const;
  void CountLayer(const LazyTensor& weight);

  // Whether `value` is the table of an Embedding, or its transpose.
  bool IsTable(graph::ValueId value) const;
  bool IsTable(const LazyTensor& tensor) const {
    return views_.contains(tensor);
  }
  // The Embedding that `gather` is, if it is one. The term's code is the field,
  // and its type that of the table once it is loaded.
  std::optional<Term> EmbeddingFor(const graph::Node& gather);

 private:
  struct Table {
    graph::ValueId constant;
    LazyTensor tensor;
    // Wider than that of `tensor` if a product needs it so.
    DataType dtype;
    // Empty until it is first read.
    std::string field;
  };
  struct TableView {
    size_t table;
    bool transposed;
  };

  // Those that were made from one constant.
  struct Forms {
    absl::flat_hash_set<LazyTensor> known;
    uint64_t elements = 0;
  };

  // Null unless `node` looks up rows of a constant matrix of floats.
  const LazyTensor* TableReadBy(const graph::Node& node) const;
  const std::string& FieldOf(Table& table);
  // `conversions` counts those that `tensor` has been through.
  Term FieldTerm(graph::ValueId constant, const LazyTensor& tensor,
                 DataType dtype, int conversions);
  std::optional<Term> TableTerm(const LazyTensor& tensor, DataType dtype);

  Translator& translator_;
  const graph::Model& model_;
  std::vector<Table> tables_;
  absl::flat_hash_map<LazyTensor, TableView> views_;
  // By the constant's tensor, which the inlined copies of a function share.
  absl::flat_hash_map<LazyTensor, Forms> forms_;
  absl::flat_hash_set<LazyTensor> in_layers_;
  // How many elements layers may still hold a second time.
  double spare_elements_ = 0;
};

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_HELD_WEIGHTS_H_
