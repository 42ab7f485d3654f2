#ifndef LOADSTONE_CORE_FORMATS_PICKLE_UNPICKLER_H_
#define LOADSTONE_CORE_FORMATS_PICKLE_UNPICKLER_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/pickle/byte_cursor.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"

namespace loadstone::pickle {

// Whether a file starts as the pickle of a container or an object does.
bool LooksLikePickle(absl::string_view head);

// Reads one pickle, of protocol 0 to 5, and leaves `cursor` after it. Nothing
// is imported or run: see calls.h.
absl::StatusOr<Value> Unpickle(ByteCursor& cursor, Heap& heap);

}  // namespace loadstone::pickle

#endif  // LOADSTONE_CORE_FORMATS_PICKLE_UNPICKLER_H_
