#include "core/graph/infer/facts/declarations.h"

#include <memory>
#include <utility>

namespace loadstone::graph::ops {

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
    if (extent.Name() || extent.DependsOn(Origin::kSharedName) ||
        extent.DependsOn(Origin::kData)) {
      agreement = Agreement::kTooSpecific;
    }
  }
  return agreement;
}

void MergeClaims(const Type& claimed, const Fact& proven, Type& shown) {
  if (claimed.kind != shown.kind) return;
  if (claimed.element) shown.element = claimed.element;
  if (!claimed.dims) return;
  if (!proven.dims) shown.dims = claimed.dims;
  if (!proven.dims || proven.dims->size() != claimed.dims->size()) return;
  for (size_t axis = 0; axis < proven.dims->size(); ++axis) {
    const Expr& extent = (*proven.dims)[axis];
    const Dim& claim = (*claimed.dims)[axis];
    // A graph that subtracts two axes of one name expects them to differ.
    const bool varies = extent.DependsOn(Origin::kData) || extent.Subtracts();
    if (extent.number() || claim.is_unknown() ||
        (claim.is_number() && varies)) {
      continue;
    }
    (*shown.dims)[axis] = claim;
  }
}

void DropUndeclaredNumbers(const Value& value, Type& shown) {
  for (int axis = 0; axis < shown.rank(); ++axis) {
    Dim& dim = (*shown.dims)[axis];
    const auto vouches = [&](const Type& type) {
      return type.rank() == shown.rank() && (*type.dims)[axis] == dim;
    };
    if (dim.is_number() && !vouches(value.type) &&
        !vouches(value.declared_type)) {
      dim = Dim();
    }
  }
}

}  // namespace loadstone::graph::ops
