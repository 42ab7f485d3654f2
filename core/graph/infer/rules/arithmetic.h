#ifndef LOADSTONE_CORE_GRAPH_INFER_RULES_ARITHMETIC_H_
#define LOADSTONE_CORE_GRAPH_INFER_RULES_ARITHMETIC_H_

// Operators on single elements. Each gives the very bits that a runtime would,
// or an unknown element. That rules out Exp, Pow and the like, which libraries
// approximate in different ways. Floats are computed as doubles: for these
// operators, rounding that to F32 equals computing in F32.

#include "core/graph/infer/facts/elements.h"

namespace loadstone::graph::ops::arithmetic {

Element Add(const Element& a, const Element& b);
Element Subtract(const Element& a, const Element& b);
Element Multiply(const Element& a, const Element& b);
Element Divide(const Element& a, const Element& b);
// Of integers, with the sign of the divisor and of the dividend.
Element Modulo(const Element& a, const Element& b);
Element Remainder(const Element& a, const Element& b);
Element Least(const Element& a, const Element& b);
Element Greatest(const Element& a, const Element& b);

Element Equal(const Element& a, const Element& b);
Element Less(const Element& a, const Element& b);
Element Greater(const Element& a, const Element& b);
Element LessOrEqual(const Element& a, const Element& b);
Element GreaterOrEqual(const Element& a, const Element& b);
Element And(const Element& a, const Element& b);
Element Or(const Element& a, const Element& b);
Element Xor(const Element& a, const Element& b);

Element Not(const Element& a);
Element Negate(const Element& a);
Element Absolute(const Element& a);
Element Rectify(const Element& a);
Element Floor(const Element& a);
Element Ceil(const Element& a);
Element SquareRoot(const Element& a);
Element Reciprocal(const Element& a);

Element Select(const Element& condition, const Element& a, const Element& b);
Element Convert(const Element& a, DataType dtype);

}  // namespace loadstone::graph::ops::arithmetic

#endif  // LOADSTONE_CORE_GRAPH_INFER_RULES_ARITHMETIC_H_
