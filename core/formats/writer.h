#ifndef LOADSTONE_CORE_FORMATS_WRITER_H_
#define LOADSTONE_CORE_FORMATS_WRITER_H_

// The formats that tensors can be written in.

#include "core/formats/burnpack/writer.h"     // IWYU pragma: export
#include "core/formats/safetensors/writer.h"  // IWYU pragma: export

#endif  // LOADSTONE_CORE_FORMATS_WRITER_H_
