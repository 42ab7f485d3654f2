#ifndef LOADSTONE_CORE_FORMATS_PICKLE_CALLS_H_
#define LOADSTONE_CORE_FORMATS_PICKLE_CALLS_H_

#include "absl/strings/string_view.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"

// What stands in for running a pickle's code. Calls that merely build plain
// data, such as OrderedDict() or set([1]), give that data. Every other call is
// recorded as an instance.
namespace loadstone::pickle {

// With Python 2's module names brought up to date.
Value MakeGlobal(absl::string_view module, absl::string_view name, Heap& heap);

// callable(*arguments).
Value Call(Value callable, Value arguments, Heap& heap);

// type.__new__(type, *arguments). With arguments, it is taken for a named tuple
// until it is given a state or items.
Value Construct(Value type, Value arguments, Heap& heap);

}  // namespace loadstone::pickle

#endif  // LOADSTONE_CORE_FORMATS_PICKLE_CALLS_H_
