#include "core/codegen/burn/held_weights.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/codegen/burn/translator.h"
#include "core/graph/ir/walk.h"

namespace loadstone::burn {

namespace {

// Each makes a tensor's recipe deeper. No real model comes near.
constexpr int kMaxConversions = 32;
// A constant's forms may have this many times its elements. Most are only steps
// on the way to the one that is stored: a MatMulNBits of F16 takes eleven.
constexpr uint64_t kMaxCopies = 24;
// Layers may repeat this many times the elements of all the constants.
constexpr double kMaxRepeatedShare = 4;

bool IsProduct(const graph::Node& node) {
  return node.op() == "Linear" || node.op() == "MatMul" || node.op() == "Gemm";
}

}  // namespace

HeldWeights::HeldWeights(Translator& translator, const graph::Model& model)
    : translator_(translator), model_(model) {
  absl::flat_hash_set<LazyTensor> constants;
  graph::ForEachNode(model, [&](const graph::Node& node) {
    for (const graph::ValueId input : node.inputs) {
      const LazyTensor* tensor = translator_.TensorOf(input);
      if (!tensor || !constants.insert(*tensor).second) continue;
      spare_elements_ += kMaxRepeatedShare * tensor->element_count();
    }
  });
  graph::ForEachNode(model, [&](const graph::Node& node) {
    const LazyTensor* table = TableReadBy(node);
    if (!table || views_.contains(*table)) return;
    views_.emplace(*table, TableView{tables_.size(), false});
    if (const auto transpose = table->Permute({1, 0}); transpose.ok()) {
      views_.emplace(*transpose, TableView{tables_.size(), true});
    }
    tables_.push_back({node.input(0), *table, table->dtype()});
  });
  graph::ForEachNode(model, [&](const graph::Node& node) {
    if (!IsProduct(node)) return;
    for (const graph::ValueId input : node.inputs) {
      if (!IsTable(input)) continue;
      Table& table = tables_[views_.at(*translator_.TensorOf(input)).table];
      table.dtype = Widen(Term::Of(table.dtype, 2)).dtype;
    }
  });
}

const LazyTensor* HeldWeights::TableReadBy(const graph::Node& node) const {
  if (node.op() != "Gather") return nullptr;
  const LazyTensor* table = translator_.TensorOf(node.input(0));
  const bool fits = table && table->rank() == 2 && table->element_count() > 1 &&
                    IsFloat(table->dtype()) && IsBurnType(table->dtype()) &&
                    (node.Int("axis") == 0 || node.Int("axis") == -2) &&
                    model_.TypeOf(node.input(1)).rank() != 0;
  return fits ? table : nullptr;
}

bool HeldWeights::IsTable(graph::ValueId value) const {
  const LazyTensor* tensor = translator_.TensorOf(value);
  return tensor && IsTable(*tensor);
}

std::optional<Term> HeldWeights::EmbeddingFor(const graph::Node& gather) {
  const LazyTensor* tensor = TableReadBy(gather);
  const auto view = tensor ? views_.find(*tensor) : views_.end();
  if (view == views_.end() || view->second.transposed) return std::nullopt;
  Table& table = tables_[view->second.table];
  return Term{FieldOf(table), table.dtype, table.tensor.shape()};
}

const std::string& HeldWeights::FieldOf(Table& table) {
  if (!table.field.empty()) return table.field;
  const graph::Value& value = model_.values[table.constant];
  const Shape& shape = table.tensor.shape();
  table.field = translator_.AddField(
      {translator_.ClaimName("embedding"),
       "Embedding<B>",
       Code("EmbeddingConfig::new($0, $1).init(device)$2", shape[0], shape[1],
            value.is_literal ? ".no_grad()" : ""),
       value.original_name,
       {{"weight", table.tensor, table.dtype}}});
  return table.field;
}

Term HeldWeights::Hold(graph::ValueId constant, const LazyTensor& tensor) {
  if (std::optional<Term> term = TableTerm(tensor, tensor.dtype()))
    return *term;
  return FieldTerm(constant, tensor, tensor.dtype(), 0);
}

bool HeldWeights::AdmitForm(graph::ValueId constant, const LazyTensor& form) {
  const LazyTensor& source = *translator_.TensorOf(constant);
  Forms& forms = forms_[source];
  if (form == source || forms.known.contains(form)) return true;
  const uint64_t elements = forms.elements + form.element_count();
  if (elements > kMaxCopies * source.element_count()) return false;
  forms.elements = elements;
  forms.known.insert(form);
  return true;
}

bool HeldWeights::FitsAnotherLayer(const LazyTensor& weight) const {
  return !in_layers_.contains(weight) ||
         weight.element_count() <= spare_elements_;
}

void HeldWeights::CountLayer(const LazyTensor& weight) {
  if (!in_layers_.insert(weight).second) {
    spare_elements_ -= weight.element_count();
  }
}

Term HeldWeights::FieldTerm(graph::ValueId constant, const LazyTensor& tensor,
                            DataType dtype, int conversions) {
  Term term = translator_.AddTensorField(constant, tensor, dtype);
  if (conversions == kMaxConversions) return term;
  term.weight = std::make_shared<HeldWeight>(HeldWeight{
      tensor,
      [this, constant, conversions](const LazyTensor& form,
                                    DataType type) -> std::optional<Term> {
        if (!AdmitForm(constant, form)) return std::nullopt;
        return FieldTerm(constant, form, type, conversions + 1);
      }});
  return term;
}

std::optional<Term> HeldWeights::TableTerm(const LazyTensor& tensor,
                                           DataType dtype) {
  const auto view = views_.find(tensor);
  if (view == views_.end()) return std::nullopt;
  Table& table = tables_[view->second.table];
  // The transpose is a view, which a product reads in place.
  Term term = Cast({Code("$0.weight.val()$1", FieldOf(table),
                         view->second.transposed ? ".transpose()" : ""),
                    table.dtype, tensor.shape()},
                   dtype);
  term.weight = std::make_shared<HeldWeight>(
      HeldWeight{tensor, [this](const LazyTensor& form, DataType type) {
                   return TableTerm(form, type);
                 }});
  return term;
}

}  // namespace loadstone::burn
