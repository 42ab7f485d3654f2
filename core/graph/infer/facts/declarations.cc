#include "core/graph/infer/facts/declarations.h"

#include <memory>
#include <utility>

namespace loadstone::graph::ops {
namespace {

void AdoptType(Fact& fact, const Type& declared) {
  if (fact.kind == Type::Kind::kUnknown) {
    fact = Fact::Of(declared).WithoutShapes();
    return;
  }
  if (fact.kind != declared.kind) return;
  if (fact.dtype == DATA_TYPE_UNSPECIFIED) fact.dtype = declared.dtype;
  if (fact.element) {
    Fact element = *fact.element;
    AdoptType(element, *declared.element);
    fact.element = std::make_shared<const Fact>(std::move(element));
  }
}

}  // namespace

Agreement Compare(const Fact& inferred, const Type& declared) {
  if (inferred.kind == Type::Kind::kUnknown ||
      declared.kind == Type::Kind::kUnknown) {
    return Agreement::kConsistent;
  }
  if (inferred.kind != declared.kind ||
      (inferred.dtype != declared.dtype &&
       inferred.dtype != DATA_TYPE_UNSPECIFIED &&
       declared.dtype != DATA_TYPE_UNSPECIFIED)) {
    return Agreement::kContradictory;
  }
  if (inferred.element) return Compare(*inferred.element, *declared.element);
  if (!inferred.dims || !declared.dims) return Agreement::kConsistent;
  if (inferred.dims->size() != declared.dims->size()) {
    return Agreement::kContradictory;
  }
  Agreement agreement = Agreement::kConsistent;
  for (size_t axis = 0; axis < declared.dims->size(); ++axis) {
    const Expr& extent = (*inferred.dims)[axis];
    const Dim& claim = (*declared.dims)[axis];
    if (!claim.is_number() || extent.Is(claim.number())) continue;
    if (extent.number()) return Agreement::kContradictory;
    if (extent.Name()) agreement = Agreement::kTooSpecific;
  }
  return agreement;
}

void AdoptTypeAndRank(Fact& fact, const Type& declared) {
  AdoptType(fact, declared);
  if (fact.kind == declared.kind && !fact.dims && declared.dims) {
    fact.dims.emplace(declared.dims->size());
  }
}

}  // namespace loadstone::graph::ops
